"""Complete firmware for development boards: building, flashing, and the serial protocol."""
