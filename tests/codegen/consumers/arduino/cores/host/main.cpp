#include "Arduino.h"

SerialPort Serial;

int main()
{
    setup();
    while (raise_interrupt()) {
        loop();
    }
}
