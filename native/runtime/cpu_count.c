/* How many threads this process can keep busy. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int read_numbers(const char *folder, const char *name, long long numbers[2]) {
  char path[1200];
  snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  int count = fscanf(file, "%lld %lld", &numbers[0], &numbers[1]);
  fclose(file);
  return count;
}

static int within_quota(int cpus, long long quota, long long period) {
  if (quota <= 0 || period <= 0)
    return cpus;
  long long allowed = (quota + period - 1) / period;
  return allowed < cpus ? (int)allowed : cpus;
}

static int within_cgroup(int cpus) {
  long long quota[2], period[2];
  if (read_numbers("/cpu", "cpu.cfs_quota_us", quota) == 1 &&
      read_numbers("/cpu", "cpu.cfs_period_us", period) == 1)
    cpus = within_quota(cpus, quota[0], period[0]);

  char line[1100], folder[1024] = "";
  FILE *groups = fopen("/proc/self/cgroup", "re");
  while (groups && fgets(line, sizeof line, groups))
    if (sscanf(line, "0::%1023[^\n]", folder) == 1)
      break;
  if (groups)
    fclose(groups);
  /* Under cgroup v2, any ancestor may hold the limit. */
  for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
    *end = '\0';
    if (read_numbers(folder, "cpu.max", quota) == 2)
      cpus = within_quota(cpus, quota[0], quota[1]);
  }
  return cpus;
}

static long count_in(const char *variable) {
  const char *chosen = getenv(variable);
  return chosen ? strtol(chosen, NULL, 10) : 0;
}

int mlirjit_default_thread_count(void) {
  long count = count_in("MLIRJIT_NUM_THREADS");
  /* Process pools set this one, so that their workers do not each take every CPU. */
  if (count < 1)
    count = count_in("OMP_NUM_THREADS");
  if (count < 1) {
    cpu_set_t allowed;
    count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    count = within_cgroup(count < 1 ? 1 : (int)count);
  }
  return count < MLIRJIT_MAX_THREADS ? (int)count : MLIRJIT_MAX_THREADS;
}
