/* Test hooks. They do nothing, unless a test harness defines them before it includes the source. */
#ifndef KWS_HOOKS_H
#define KWS_HOOKS_H

/* Checks a range or an invariant. */
#ifndef KWS_ASSERT
#define KWS_ASSERT(condition) ((void)0)
#endif

/*
 * Each appends intermediate results to the trace of `stage`: `value`, or for each i below `count`, array[i * stride],
 * array[i].member or get_value(context, i).
 */
#ifndef KWS_TRACE
#define KWS_TRACE(stage, value) ((void)0)
#define KWS_TRACE_ARRAY(stage, array, count, stride) ((void)0)
#define KWS_TRACE_MEMBERS(stage, array, count, member) ((void)0)
#define KWS_TRACE_EACH(stage, count, get_value, context) ((void)0)
#endif

#endif
