/* Linked statically, this is a program that no preload reaches. */
int main(void) { return 0; }
