/* Text output on the serial port: the three formatting functions of board.h. */
#include "board.h"

void app_print(const char *text)
{
    while (*text) {
        board_send((uint8_t)*text++);
    }
}

const char *app_digits(uint32_t number)
{
    static char digits[APP_DIGITS + 1];
    char *first_digit = digits + APP_DIGITS;
    do {
        *--first_digit = (char)('0' + number % 10);
    } while (number /= 10);
    return first_digit;
}

void app_print_number(const char *prefix, uint32_t number)
{
    app_print(prefix);
    app_print(app_digits(number));
}
