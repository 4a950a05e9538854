/* A stub of the STM32 HAL, with a 12-bit ADC in circular DMA mode. */
#include "driver.h"

enum { HAL_OK };
typedef int ADC_HandleTypeDef, TIM_HandleTypeDef;
ADC_HandleTypeDef hadc1;
TIM_HandleTypeDef htim2;
static uint16_t *dma_buffer;
static uint32_t dma_length;

#define Error_Handler abort
#define HAL_ADC_Start_DMA(adc, buffer, length) (dma_buffer = (uint16_t *)(buffer), dma_length = (length), HAL_OK)
#define HAL_TIM_Base_Start(timer) (*(timer) = 1, HAL_OK)

void HAL_ADC_ConvHalfCpltCallback(ADC_HandleTypeDef *adc), HAL_ADC_ConvCpltCallback(ADC_HandleTypeDef *adc);
void listen_start(kws_handler_t *on_word);
uint32_t listen_poll(void);

int main(void)
{
    listen_start(print_word);
    for (uint32_t index = 0; htim2; index = (index + 1) % dma_length) {
        dma_buffer[index] = (uint16_t)((read_sample() + 32768) >> 4);
        if (index == dma_length / 2 - 1) HAL_ADC_ConvHalfCpltCallback(&hadc1);
        if (index == dma_length - 1) HAL_ADC_ConvCpltCallback(&hadc1);
        listen_poll();
    }
}
