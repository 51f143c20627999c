/* Runs the host from a shared library, which must stay loaded after `dlclose`, since it has signal handlers. */
#include <dlfcn.h>

int main(void) {
    void *library = dlopen("./host.so", RTLD_LAZY);
    int (*run)(void) = (int (*)(void))dlsym(library, "run");
    int status = run();
    dlclose(library);
    return status != 0 || !dlopen("./host.so", RTLD_LAZY | RTLD_NOLOAD);
}
