/* The "Blue Pill" STM32F103C8. Timer 3 triggers the ADC, and circular DMA fills a double buffer. */
#include "cortex_m.h"
#include "registers.h"

/* Values of fields, from the reference manual RM0008. */
enum { CLOCK_FROM_PLL = 2, APB_BY_2 = 4, ADC_CLOCK_BY_6 = 2 };
enum { PIN_10_MHZ = 1, PIN_2_MHZ = 2, PIN_ALTERNATE = 2, PIN_PULLED = 2 };
enum { SAMPLE_FOR_239_CYCLES = 7, TRIGGER_FROM_TIM3 = 4, TRIGGER_ON_UPDATE = 2, HALF_WORD = 1 };
#define ALL_BITS 0xFF

/* The UART buffers only one byte, so the interrupt for a block must be shorter than one byte time. */
enum { BLOCK_SAMPLES = 8, CRYSTAL_HZ = 8000000 };

static volatile uint16_t dma_blocks[2][BLOCK_SAMPLES];

static void queue_block(const volatile uint16_t *block)
{
    for (unsigned i = 0; i < BLOCK_SAMPLES; i++) {
        app_sample(kws_from_adc(block[i], 12));
    }
}

static void handle_dma_interrupt(void)
{
    const uint32_t status = DMA1_ISR;
    if (status & DMA1_ISR_HTIF1) {
        DMA1_IFCR = DMA1_IFCR_CHTIF1;
        queue_block(dma_blocks[0]);
    }
    if (status & DMA1_ISR_TCIF1) {
        DMA1_IFCR = DMA1_IFCR_CTCIF1;
        queue_block(dma_blocks[1]);
    }
}

static void handle_uart_interrupt(void)
{
    if (USART1_SR & (USART1_SR_RXNE | USART1_SR_ORE)) {
        app_receive((uint8_t)USART1_DR);
    }
}

INTERRUPTS = {[DMA1_Channel1_IRQ] = handle_dma_interrupt, [USART1_IRQ] = handle_uart_interrupt};

static void start_clocks(void)
{
    RCC_CR |= RCC_CR_HSEON;
    while (!(RCC_CR & RCC_CR_HSERDY)) {
    }
    FLASH_ACR = FLASH_ACR_PRFTBE | FLASH_ACR_LATENCY(2);
    RCC_CFGR = RCC_CFGR_PLLSRC | RCC_CFGR_PLLMUL(BOARD_HZ / CRYSTAL_HZ - 2) | RCC_CFGR_PPRE1(APB_BY_2) |
               RCC_CFGR_ADCPRE(ADC_CLOCK_BY_6);
    RCC_CR |= RCC_CR_PLLON;
    while (!(RCC_CR & RCC_CR_PLLRDY)) {
    }
    RCC_CFGR |= RCC_CFGR_SW(CLOCK_FROM_PLL);
    while ((RCC_CFGR & RCC_CFGR_SWS(ALL_BITS)) != RCC_CFGR_SWS(CLOCK_FROM_PLL)) {
    }
    RCC_AHBENR |= RCC_AHBENR_DMA1EN;
    RCC_APB1ENR |= RCC_APB1ENR_TIM3EN;
    RCC_APB2ENR |= RCC_APB2ENR_IOPAEN | RCC_APB2ENR_IOPCEN | RCC_APB2ENR_ADC1EN | RCC_APB2ENR_USART1EN;
}

static void start_uart(void)
{
    GPIOA_BSRR = GPIOA_BSRR_BS10; /* Pulled up, not down. */
    GPIOA_CRH = (GPIOA_CRH & ~(GPIOA_CRH_CNF9(ALL_BITS) | GPIOA_CRH_CNF10(ALL_BITS))) | GPIOA_CRH_MODE9(PIN_10_MHZ) |
                GPIOA_CRH_CNF9(PIN_ALTERNATE) | GPIOA_CRH_CNF10(PIN_PULLED);
    USART1_BRR = (BOARD_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
    USART1_CR1 = USART1_CR1_UE | USART1_CR1_TE | USART1_CR1_RE | USART1_CR1_RXNEIE;
    enable_interrupt(USART1_IRQ);
}

static void start_microphone(void)
{
    GPIOA_CRL &= ~GPIOA_CRL_CNF0(ALL_BITS); /* Analog input. After reset the ADC's sequence holds only this channel. */
    ADC1_SMPR2 = ADC1_SMPR2_SMP0(SAMPLE_FOR_239_CYCLES);
    ADC1_CR2 = ADC1_CR2_ADON;
    for (volatile unsigned cycle = 0; cycle < BOARD_HZ / 1000000; cycle++) { /* Power-up time: 1 us. */
    }
    ADC1_CR2 = ADC1_CR2_ADON | ADC1_CR2_CAL;
    while (ADC1_CR2 & ADC1_CR2_CAL) {
    }

    DMA1_CPAR1 = (uint32_t)&ADC1_DR;
    DMA1_CMAR1 = (uint32_t)dma_blocks;
    DMA1_CNDTR1 = 2 * BLOCK_SAMPLES;
    DMA1_CCR1 = DMA1_CCR1_PSIZE(HALF_WORD) | DMA1_CCR1_MSIZE(HALF_WORD) | DMA1_CCR1_MINC | DMA1_CCR1_CIRC |
                DMA1_CCR1_HTIE | DMA1_CCR1_TCIE | DMA1_CCR1_EN;
    enable_interrupt(DMA1_Channel1_IRQ);
    ADC1_CR2 = ADC1_CR2_ADON | ADC1_CR2_DMA | ADC1_CR2_EXTTRIG | ADC1_CR2_EXTSEL(TRIGGER_FROM_TIM3);

    TIM3_ARR = BOARD_HZ / KWS_SAMPLE_RATE - 1; /* A timer's clock is twice that of a divided APB bus. */
    TIM3_CR2 = TIM3_CR2_MMS(TRIGGER_ON_UPDATE);
    TIM3_CR1 = TIM3_CR1_CEN;
}

void board_start(void)
{
    start_clocks();
    board_led(false);
    GPIOC_CRH = (GPIOC_CRH & ~GPIOC_CRH_CNF13(ALL_BITS)) | GPIOC_CRH_MODE13(PIN_2_MHZ);
    start_uart();
    start_microphone();
}

void board_send(uint8_t byte)
{
    while (!(USART1_SR & USART1_SR_TXE)) {
    }
    USART1_DR = byte;
}

void board_led(bool on)
{
    GPIOC_BSRR = on ? GPIOC_BSRR_BR13 : GPIOC_BSRR_BS13; /* The pin sinks the LED's current. */
}
