"""Code generation: a model as a C library with its build files and bindings, or as a loadable vocabulary pack."""
