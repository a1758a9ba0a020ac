// The kernels of tests/gpu_programs.py. Each takes its arrays, and then their sizes.
#define TILE 16
#define BLOCK 256
#define BINS 64
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define INPUT global const float *restrict
#define OUTPUT global float *restrict

kernel void matmul(INPUT a, INPUT b, OUTPUT out, int rows, int depth, int same, int columns) {
  local float left[TILE][TILE], right[TILE][TILE];
  int column = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
  float total = 0;
  for (int start = 0; start < depth; start += TILE) {
    left[y][x] = row < rows && start + x < depth ? a[row * depth + start + x] : 0;
    right[y][x] = start + y < depth && column < columns ? b[(start + y) * columns + column] : 0;
    SYNC;
    for (int k = 0; k < TILE; ++k) total += left[y][k] * right[k][x];
    SYNC;
  }
  if (row < rows && column < columns) out[row * columns + column] = total;
}

kernel void tree_sum(INPUT x, OUTPUT out, int n) {
  local float sums[BLOCK];
  int t = get_local_id(0), i = get_global_id(0);
  sums[t] = i < n ? x[i] : 0;
  SYNC;
  for (int part = get_local_size(0) / 2; part > 0; part /= 2) {
    if (t < part) sums[t] += sums[t + part];
    SYNC;
  }
  if (t == 0) out[get_group_id(0)] = sums[0];
}

kernel void transpose(INPUT a, OUTPUT out, int rows, int columns) {
  local float tile[TILE][TILE + 1];
  int x = get_local_id(0), y = get_local_id(1);
  int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
  if (top + y < rows && left + x < columns) tile[y][x] = a[(top + y) * columns + left + x];
  SYNC;
  if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

kernel void histogram(global const int *restrict x, global int *restrict out, int n) {
  local int counts[BINS];
  int t = get_local_id(0);
  if (t < BINS) counts[t] = 0;
  SYNC;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_add(&counts[x[i]], 1);
  SYNC;
  if (t < BINS) atomic_add(&out[t], counts[t]);
}

// In OpenCL, every thread must reach a barrier, so none returns early.
kernel void stencil(INPUT x, OUTPUT out, int n) {
  local float tile[BLOCK + 2];
  int t = get_local_id(0), i = get_global_id(0);
  if (i < n) {
    tile[t + 1] = x[i];
    if (t == 0) tile[0] = i > 0 ? x[i - 1] : 0;
    if (t == BLOCK - 1 || i == n - 1) tile[t + 2] = i + 1 < n ? x[i + 1] : 0;
  }
  SYNC;
  if (i < n) out[i] = tile[t] + tile[t + 1] + tile[t + 2];
}
