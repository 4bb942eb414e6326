// A part of the launcher. ART puts a guard at the far end of the main thread's stack. Unless the kernel has
// grown the stack that far, ART gets there by touching every page, which takes 20 ms in which no sample can
// have a stack. One touch does the same.
#include <pthread.h>

__attribute__((constructor)) static void grow_stack(void)
{
    pthread_attr_t attributes;
    void *end;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &end, &size) == 0 && size <= 64 << 20)
        *(volatile char *)end = 0;
    pthread_attr_destroy(&attributes);
}
