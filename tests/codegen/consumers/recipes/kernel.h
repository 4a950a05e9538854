/* A stub of FreeRTOS with one task. While that task is blocked, each interrupt delivers 100 samples. */
#pragma once
#include "driver.h"

enum { pdFALSE, pdTRUE, pdPASS = 1 };
typedef long BaseType_t, UBaseType_t, StackType_t;
typedef void (*TaskHandle_t)(void *);
static TaskHandle_t created_task, notified_task;

#define portMAX_DELAY 0
#define portYIELD_FROM_ISR(woken) (void)(woken)
#define xTaskCreate(code, name, depth, argument, priority, handle) (created_task = *(handle) = (code), pdPASS)
#define vTaskNotifyGiveFromISR(task, woken) (notified_task = (task))

bool listen_start(kws_handler_t *on_word, UBaseType_t priority);
void listen_from_isr(const int16_t *pcm, size_t count);

static void ulTaskNotifyTake(BaseType_t clear, int ticks)
{
    for (notified_task = NULL; notified_task != created_task;) {
        int16_t pcm[100];
        for (int i = 0; i < 100; i++) pcm[i] = read_sample();
        listen_from_isr(pcm, 100);
    }
}

int main(void)
{
    if (listen_start(print_word, 1)) created_task(NULL);
}
