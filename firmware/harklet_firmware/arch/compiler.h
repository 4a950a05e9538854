/* Detection of the compiler and the core, and portable attributes. All code paths give bit-identical results. */
#ifndef KWS_COMPILER_H
#define KWS_COMPILER_H

#if defined(__GNUC__) && !defined(KWS_PLAIN_C)
#define KWS_GNU_C 1
#else
#define KWS_GNU_C 0
#endif

#if KWS_GNU_C && defined(__thumb__) && !defined(__ARM_BIG_ENDIAN)
#define KWS_THUMB 1
#else
#define KWS_THUMB 0
#endif

#if KWS_THUMB && !defined(__thumb2__)
#define KWS_THUMB_1 1 /* a Cortex-M0 or M0+ */
#else
#define KWS_THUMB_1 0
#endif

#if KWS_THUMB && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32)
#define KWS_ARM_DSP 1 /* 16-bit SIMD instructions, as on a Cortex-M4 */
#else
#define KWS_ARM_DSP 0
#endif

#if KWS_GNU_C && !KWS_THUMB_1 && (defined(__ARM_FEATURE_CLZ) || defined(__x86_64__))
#define KWS_HAS_CLZ 1 /* an instruction that counts leading zeros */
#else
#define KWS_HAS_CLZ 0
#endif

/* The linkage of functions that other files call. An export is a single file, and defines it as static. */
#ifndef KWS_INTERNAL
#define KWS_INTERNAL
#endif

#ifndef KWS_TABLE
#define KWS_TABLE
#endif

/*
 * KWS_INLINE is for functions that are cheaper than a call, and applies at -Os too. KWS_NOINLINE is for kernels: each
 * then has all registers available, releases its stack when it returns, and appears by name in a profile.
 */
#ifdef __GNUC__
#define KWS_INLINE static inline __attribute__((always_inline, unused))
#define KWS_NOINLINE __attribute__((noinline))
#define KWS_COLD __attribute__((cold)) /* optimized for size */
#define KWS_ALIGNED __attribute__((aligned(4)))
#else
#define KWS_INLINE static inline
#define KWS_NOINLINE
#define KWS_COLD
#define KWS_ALIGNED
#endif

/*
 * At -O0 every inlined call has separate locals in its caller's frame. This is KWS_INLINE for a function with many
 * locals on the deepest call chain: at -O0 it is not inlined, which keeps the stack within KWS_STACK_BYTES.
 */
#if defined(__GNUC__) && !defined(__OPTIMIZE__)
#define KWS_INLINE_IF_OPTIMIZED static inline __attribute__((unused))
#else
#define KWS_INLINE_IF_OPTIMIZED KWS_INLINE
#endif

/* Fully unrolls the following loop, whose iteration count must be a small constant. */
#if defined(__clang__)
#define KWS_UNROLL _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__) && (__GNUC__ >= 8)
#define KWS_UNROLL _Pragma("GCC unroll 32")
#else
#define KWS_UNROLL
#endif

/*
 * An optimization barrier: hides how `variable` was computed. Without it, compilers transform tight loops until they
 * spill registers.
 */
#if KWS_THUMB_1
#define KWS_BARRIER(variable) __asm__ volatile("" : "+l"(variable))
#elif KWS_THUMB
#define KWS_BARRIER(variable) __asm__ volatile("" : "+r"(variable))
#else
#define KWS_BARRIER(variable) ((void)0)
#endif

/*
 * Hides which object `pointer` points into. Where a loop iterates over two arrays of one structure, gcc 12 may derive
 * one address from the other, treat the result as a null pointer, and then remove the whole function as dead code.
 */
#if KWS_GNU_C
#define KWS_ALIAS_BARRIER(pointer) __asm__("" : "+r"(pointer))
#else
#define KWS_ALIAS_BARRIER(pointer) ((void)0)
#endif

/*
 * Declares a uint32_t operand of an assembly statement. With an FPU, gcc 12 reloads a spilled operand only into r0-r7,
 * and r7 may be the frame pointer. So a statement that needs more than seven registers names high ones for the rest,
 * with this macro or as clobbers. It must not name r9 or r10, either of which may be the PIC base.
 */
#if KWS_THUMB && defined(__ARM_FP)
#define KWS_HIGH_REGISTER(variable, register_name) register uint32_t variable __asm__(register_name)
#else
#define KWS_HIGH_REGISTER(variable, register_name) uint32_t variable
#endif

/* gcc parses Thumb-1 inline assembly in the older, divided syntax unless it starts with this directive. */
#define KWS_UNIFIED ".syntax unified\n\t"

/* A compile-time assertion that a right shift of a negative value keeps the sign. */
typedef char kws_needs_arithmetic_right_shift[((-3 >> 1) == -2) ? 1 : -1];

#endif
