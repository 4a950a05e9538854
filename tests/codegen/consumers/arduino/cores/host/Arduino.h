// A stub of the parts of Arduino's core that the sketch uses.
#pragma once
#include <cstdio>
#include <iostream>

struct SerialPort {
    void begin(long) {}
    template <typename T> void print(T value) { std::cout << value; }
    template <typename T> void println(T value) { std::cout << value << "\n"; }
    void println(double value, int digit_count) { std::printf("%.*f\n", digit_count, value); }
};
extern SerialPort Serial;

inline void delay(unsigned long) { std::exit(1); }
void setup();
void loop();
bool raise_interrupt();
