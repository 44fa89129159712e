// Preloaded, it makes Soft-RoCE give up on a connection as an adapter does. Soft-RoCE takes the
// usual retry count of 7 to mean "for ever".
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *parameters) {
    // RTLD_NEXT would not find it, since libfabric is loaded with local scope.
    __typeof__(&rdma_connect) real = dlsym(dlopen("librdmacm.so.1", RTLD_NOW), "rdma_connect");
    if (parameters) parameters->retry_count = 6;
    return real(id, parameters);
}
