// Python as some distributions build it: a small program, and the interpreter in libpython.
int Py_BytesMain(int count, char** arguments);

int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }
