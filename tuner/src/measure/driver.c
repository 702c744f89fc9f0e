/* Calls a kernel under the cache simulator: driver CALLS FILE..., with one file for each parameter. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int sched_packed_entry(void **arrays);

int main(int count, char **arguments) {
  void *arrays[count];
  for (int at = 2; at < count; ++at) {
    /* Mapping a file touches none of it, so the first call finds the caches cold. */
    int file = open(arguments[at], O_RDONLY);
    size_t bytes = lseek(file, 0, SEEK_END) + 1;
    arrays[at - 2] = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    if (arrays[at - 2] == MAP_FAILED)
      return 1;
  }
  int status = 0;
  for (int calls = atoi(arguments[1]); calls > 0; --calls)
    status |= sched_packed_entry(arrays);
  return status;
}
