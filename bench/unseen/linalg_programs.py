"""MLIR programs in linalg and tosa on tensors, each with a NumPy reference."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def normal(rng, *shape, scale=1.0):
    return rng.normal(0.0, scale, shape).astype(np.float32)


# Ops with attributes are in generic form, as tosa's custom syntax varies between MLIR releases.
INVERTED_RESIDUAL = """
!narrow = tensor<1x56x56x32xf32>
!wide = tensor<1x56x56x192xf32>
func.func @f(%x: !narrow, %expand: tensor<192x1x1x32xf32>, %b0: tensor<192xf32>,
             %depthwise: tensor<3x3x192x1xf32>, %b1: tensor<192xf32>,
             %project: tensor<32x1x1x192xf32>, %b2: tensor<32xf32>) -> !narrow {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = "tosa.conv2d"(%x, %expand, %b0, %zp, %zp) <{acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}>
      : (!narrow, tensor<192x1x1x32xf32>, tensor<192xf32>, tensor<1xf32>, tensor<1xf32>) -> !wide
  %1 = "tosa.clamp"(%0) <{min_val = 0.0 : f32, max_val = 6.0 : f32}> : (!wide) -> !wide
  %2 = "tosa.depthwise_conv2d"(%1, %depthwise, %b1, %zp, %zp) <{acc_type = f32,
      dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}>
      : (!wide, tensor<3x3x192x1xf32>, tensor<192xf32>, tensor<1xf32>, tensor<1xf32>) -> !wide
  %3 = "tosa.clamp"(%2) <{min_val = 0.0 : f32, max_val = 6.0 : f32}> : (!wide) -> !wide
  %4 = "tosa.conv2d"(%3, %project, %b2, %zp, %zp) <{acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}>
      : (!wide, tensor<32x1x1x192xf32>, tensor<32xf32>, tensor<1xf32>, tensor<1xf32>) -> !narrow
  %5 = tosa.add %4, %x : (!narrow, !narrow) -> !narrow
  return %5 : !narrow
}
"""


def inverted_residual(x, expand, b0, depthwise, b1, project, b2):
    h = np.clip(x @ expand[:, 0, 0].T + b0, 0, 6)
    windows = sliding_window_view(np.pad(h, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2))
    h = np.clip(np.einsum("nhwcij,ijc->nhwc", windows, depthwise[..., 0]) + b1, 0, 6)
    return h @ project[:, 0, 0].T + b2 + x


def make_inverted_residual(rng):
    expand = (normal(rng, 192, 1, 1, 32, scale=0.3), normal(rng, 192))
    depthwise = (normal(rng, 3, 3, 192, 1, scale=0.3), normal(rng, 192))
    project = (normal(rng, 32, 1, 1, 192, scale=0.07), normal(rng, 32))
    arguments = (normal(rng, 1, 56, 56, 32), *expand, *depthwise, *project)
    return INVERTED_RESIDUAL, arguments, inverted_residual


DETECTION_DECODE = """
!pair = tensor<4x8400x2xf32>
!one = tensor<4x8400x1xf32>
!classes = tensor<4x8400x20xf32>
func.func @f(%offset: !pair, %extent: !pair, %logits: !classes, %grid: tensor<1x8400x2xf32>,
             %stride: tensor<1x8400x1xf32>) -> (tensor<4x8400x4xf32>, !one, tensor<4x8400xi32>) {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
  %0 = tosa.sigmoid %offset : (!pair) -> !pair
  %1 = tosa.add %0, %grid : (!pair, tensor<1x8400x2xf32>) -> !pair
  %centre = tosa.mul %1, %stride, %shift : (!pair, tensor<1x8400x1xf32>, tensor<1xi8>) -> !pair
  %2 = tosa.exp %extent : (!pair) -> !pair
  %3 = tosa.mul %2, %stride, %shift : (!pair, tensor<1x8400x1xf32>, tensor<1xi8>) -> !pair
  %radius = tosa.mul %3, %half, %shift : (!pair, tensor<1x1x1xf32>, tensor<1xi8>) -> !pair
  %4 = tosa.sub %centre, %radius : (!pair, !pair) -> !pair
  %5 = tosa.add %centre, %radius : (!pair, !pair) -> !pair
  %6 = "tosa.concat"(%4, %5) <{axis = 2 : i32}> : (!pair, !pair) -> tensor<4x8400x4xf32>
  %boxes = "tosa.clamp"(%6) <{min_val = 0.0 : f32, max_val = 640.0 : f32}>
      : (tensor<4x8400x4xf32>) -> tensor<4x8400x4xf32>
  %7 = "tosa.reduce_max"(%logits) <{axis = 2 : i32}> : (!classes) -> !one
  %scores = tosa.sigmoid %7 : (!one) -> !one
  %labels = "tosa.argmax"(%logits) <{axis = 2 : i32}> : (!classes) -> tensor<4x8400xi32>
  return %boxes, %scores, %labels : tensor<4x8400x4xf32>, !one, tensor<4x8400xi32>
}
"""


def detection_decode(offset, extent, logits, grid, stride):
    centre = (1 / (1 + np.exp(-offset)) + grid) * stride
    radius = 0.5 * np.exp(extent) * stride
    boxes = np.clip(np.concatenate([centre - radius, centre + radius], axis=2), 0, 640)
    scores = 1 / (1 + np.exp(-logits.max(axis=2, keepdims=True)))
    return boxes, scores, logits.argmax(axis=2).astype(np.int32)


def make_detection_decode(rng):
    cells = [(x, y, s) for s in (8, 16, 32) for y, x in np.ndindex(640 // s, 640 // s)]
    anchors = np.array([cells], dtype=np.float32)
    heads = (normal(rng, 4, 8400, 2), normal(rng, 4, 8400, 2), normal(rng, 4, 8400, 20) - 3)
    arguments = (*heads, anchors[..., :2].copy(), anchors[..., 2:].copy())
    return DETECTION_DECODE, arguments, detection_decode


CACHED_ATTENTION = """
#q = affine_map<(g, h, t, d) -> (g, h, d)>
#kv = affine_map<(g, h, t, d) -> (t, g, d)>
#s = affine_map<(g, h, t, d) -> (g, h, t)>
#id = affine_map<(g, h, t) -> (g, h, t)>
#head = affine_map<(g, h, t) -> (g, h)>
!heads = tensor<4x4x64xf32>
!cache = tensor<?x4x64xf32>
!scores = tensor<4x4x?xf32>
func.func @f(%q: !heads, %k: !cache, %v: !cache, %slopes: tensor<4x4xf32>) -> tensor<1024xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %n = tensor.dim %k, %c0 : !cache
  %0 = tensor.empty(%n) : !scores
  %1 = linalg.fill ins(%zero : f32) outs(%0 : !scores) -> !scores
  %2 = linalg.generic {indexing_maps = [#q, #kv, #s],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%q, %k : !heads, !cache) outs(%1 : !scores) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %acc, %p : f32
    linalg.yield %r : f32
  } -> !scores
  %3 = linalg.generic {indexing_maps = [#id, #head, #id],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%2, %slopes : !scores, tensor<4x4xf32>) outs(%0 : !scores) {
  ^bb0(%a: f32, %slope: f32, %out: f32):
    %t = linalg.index 2 : index
    %age = arith.subi %n, %t : index
    %i = arith.index_cast %age : index to i64
    %x = arith.sitofp %i : i64 to f32
    %bias = arith.mulf %x, %slope : f32
    %p = arith.mulf %a, %scale : f32
    %r = arith.subf %p, %bias : f32
    linalg.yield %r : f32
  } -> !scores
  %4 = linalg.softmax dimension(2) ins(%3 : !scores) outs(%0 : !scores) -> !scores
  %5 = tensor.empty() : !heads
  %6 = linalg.fill ins(%zero : f32) outs(%5 : !heads) -> !heads
  %7 = linalg.generic {indexing_maps = [#s, #kv, #q],
      iterator_types = ["parallel", "parallel", "reduction", "parallel"]}
      ins(%4, %v : !scores, !cache) outs(%6 : !heads) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %acc, %p : f32
    linalg.yield %r : f32
  } -> !heads
  %8 = tensor.collapse_shape %7 [[0, 1, 2]] : !heads into tensor<1024xf32>
  return %8 : tensor<1024xf32>
}
"""


def cached_attention(q, k, v, slopes):
    age = np.arange(len(k), 0, -1, dtype=np.float32)
    scores = 0.125 * np.einsum("ghd,tgd->ght", q, k) - slopes[..., None] * age
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return np.einsum("ght,tgd->ghd", weights / weights.sum(axis=2, keepdims=True), v).ravel()


def make_cached_attention(rng):
    slopes = (0.5 ** (np.arange(1, 17, dtype=np.float32) / 2)).reshape(4, 4)
    arguments = (normal(rng, 4, 4, 64), normal(rng, 1500, 4, 64), normal(rng, 1500, 4, 64), slopes)
    return CACHED_ATTENTION, arguments, cached_attention


QUANTIZED_DENSE = """
#id = affine_map<(m, n) -> (m, n)>
#channel = affine_map<(m, n) -> (n)>
func.func @f(%x: tensor<?x384xi8>, %w: tensor<384x256xi8>, %bias: tensor<256xi32>,
             %multiplier: tensor<256xi32>) -> tensor<?x256xi8> {
  %c0 = arith.constant 0 : index
  %x_zp = arith.constant -7 : i32
  %w_zp = arith.constant 0 : i32
  %out_zp = arith.constant -100 : i32
  %top = arith.constant 127 : i32
  %round = arith.constant 549755813888 : i64
  %shift = arith.constant 40 : i64
  %m = tensor.dim %x, %c0 : tensor<?x384xi8>
  %0 = tensor.empty(%m) : tensor<?x256xi32>
  %1 = linalg.broadcast ins(%bias : tensor<256xi32>) outs(%0 : tensor<?x256xi32>) dimensions = [0]
  %2 = linalg.quantized_matmul
      ins(%x, %w, %x_zp, %w_zp : tensor<?x384xi8>, tensor<384x256xi8>, i32, i32)
      outs(%1 : tensor<?x256xi32>) -> tensor<?x256xi32>
  %3 = tensor.empty(%m) : tensor<?x256xi8>
  %4 = linalg.generic {indexing_maps = [#id, #channel, #id],
      iterator_types = ["parallel", "parallel"]}
      ins(%2, %multiplier : tensor<?x256xi32>, tensor<256xi32>) outs(%3 : tensor<?x256xi8>) {
  ^bb0(%acc: i32, %scale: i32, %out: i8):
    %5 = arith.extsi %acc : i32 to i64
    %6 = arith.extsi %scale : i32 to i64
    %7 = arith.muli %5, %6 : i64
    %8 = arith.addi %7, %round : i64
    %9 = arith.shrsi %8, %shift : i64
    %10 = arith.trunci %9 : i64 to i32
    %11 = arith.addi %10, %out_zp : i32
    %12 = arith.maxsi %11, %out_zp : i32
    %13 = arith.minsi %12, %top : i32
    %14 = arith.trunci %13 : i32 to i8
    linalg.yield %14 : i8
  } -> tensor<?x256xi8>
  return %4 : tensor<?x256xi8>
}
"""


def quantized_dense(x, w, bias, multiplier):
    total = (x.astype(np.int64) + 7) @ w.astype(np.int64) + bias
    return np.clip(((total * multiplier + 2**39) >> 40) - 100, -100, 127).astype(np.int8)


def make_quantized_dense(rng):
    x = rng.integers(-128, 128, (250, 384), dtype=np.int8)
    w = rng.integers(-127, 128, (384, 256), dtype=np.int8)
    bias = rng.integers(-20_000, 20_000, 256, dtype=np.int32)
    multiplier = rng.integers(2**29, 2**30, 256, dtype=np.int32)
    return QUANTIZED_DENSE, (x, w, bias, multiplier), quantized_dense


FEATURE_INTERACTION = """
#ids = affine_map<(b, f, d, k) -> (b, f, k)>
#pooled = affine_map<(b, f, d, k) -> (b, f, d)>
!fields = tensor<?x16x32xf32>
func.func @f(%table: tensor<20000x32xf32>, %ids: tensor<?x16x6xi32>) -> tensor<?x256xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %ids, %c0 : tensor<?x16x6xi32>
  %0 = tensor.empty(%n) : !fields
  %1 = linalg.fill ins(%zero : f32) outs(%0 : !fields) -> !fields
  %2 = linalg.generic {indexing_maps = [#ids, #pooled],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%ids : tensor<?x16x6xi32>) outs(%1 : !fields) {
  ^bb0(%id: i32, %acc: f32):
    %row = arith.index_cast %id : i32 to index
    %d = linalg.index 2 : index
    %e = tensor.extract %table[%row, %d] : tensor<20000x32xf32>
    %r = arith.addf %acc, %e : f32
    linalg.yield %r : f32
  } -> !fields
  %3 = tensor.empty(%n) : tensor<?x32x16xf32>
  %4 = linalg.transpose ins(%2 : !fields) outs(%3 : tensor<?x32x16xf32>) permutation = [0, 2, 1]
  %5 = tensor.empty(%n) : tensor<?x16x16xf32>
  %6 = linalg.fill ins(%zero : f32) outs(%5 : tensor<?x16x16xf32>) -> tensor<?x16x16xf32>
  %7 = linalg.batch_matmul ins(%2, %4 : !fields, tensor<?x32x16xf32>)
      outs(%6 : tensor<?x16x16xf32>) -> tensor<?x16x16xf32>
  %8 = tensor.collapse_shape %7 [[0], [1, 2]] : tensor<?x16x16xf32> into tensor<?x256xf32>
  return %8 : tensor<?x256xf32>
}
"""


def feature_interaction(table, ids):
    fields = table[ids].sum(axis=2)
    return (fields @ fields.transpose(0, 2, 1)).reshape(len(ids), 256)


def make_feature_interaction(rng):
    ids = rng.integers(0, 20_000, (300, 16, 6), dtype=np.int32)
    return FEATURE_INTERACTION, (normal(rng, 20_000, 32, scale=0.2), ids), feature_interaction


RESNET_STEM = """
#id = affine_map<(n, c, h, w) -> (n, c, h, w)>
#channel = affine_map<(n, c, h, w) -> (c)>
!padded = tensor<1x3x102x102xf32>
!map = tensor<1x32x48x48xf32>
!pooled = tensor<1x32x24x24xf32>
!stat = tensor<32xf32>
func.func @f(%x: tensor<1x3x96x96xf32>, %w: tensor<32x3x7x7xf32>, %mean: !stat, %var: !stat,
             %gamma: !stat, %beta: !stat) -> !pooled {
  %zero = arith.constant 0.0 : f32
  %eps = arith.constant 1.0e-5 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %0 = tensor.pad %x low[0, 0, 3, 3] high[0, 0, 3, 3] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x3x96x96xf32> to !padded
  %1 = tensor.empty() : !map
  %2 = linalg.fill ins(%zero : f32) outs(%1 : !map) -> !map
  %3 = linalg.conv_2d_nchw_fchw
      {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
      ins(%0, %w : !padded, tensor<32x3x7x7xf32>) outs(%2 : !map) -> !map
  %4 = linalg.generic {indexing_maps = [#id, #channel, #channel, #channel, #channel, #id],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%3, %mean, %var, %gamma, %beta : !map, !stat, !stat, !stat, !stat) outs(%1 : !map) {
  ^bb0(%a: f32, %m: f32, %v: f32, %g: f32, %b: f32, %out: f32):
    %10 = arith.addf %v, %eps : f32
    %11 = math.rsqrt %10 : f32
    %12 = arith.subf %a, %m : f32
    %13 = arith.mulf %12, %11 : f32
    %14 = arith.mulf %13, %g : f32
    %15 = arith.addf %14, %b : f32
    %16 = arith.cmpf ugt, %15, %zero : f32
    %17 = arith.select %16, %15, %zero : f32
    linalg.yield %17 : f32
  } -> !map
  %5 = tensor.pad %4 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %lowest : f32
  } : !map to tensor<1x32x50x50xf32>
  %6 = tensor.empty() : !pooled
  %7 = linalg.fill ins(%lowest : f32) outs(%6 : !pooled) -> !pooled
  %8 = tensor.empty() : tensor<3x3xf32>
  %9 = linalg.pooling_nchw_max
      {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
      ins(%5, %8 : tensor<1x32x50x50xf32>, tensor<3x3xf32>) outs(%7 : !pooled) -> !pooled
  return %9 : !pooled
}
"""


def strided_windows(x, size, fill):
    margin = (size // 2, size // 2)
    padded = np.pad(x, ((0, 0), (0, 0), margin, margin), constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::2, ::2]


def resnet_stem(x, w, mean, var, gamma, beta):
    h = np.einsum("nchwij,fcij->nhwf", strided_windows(x, 7, 0), w, optimize=True)
    h = np.maximum((h - mean) / np.sqrt(var + 1e-5) * gamma + beta, 0)
    return strided_windows(h.transpose(0, 3, 1, 2), 3, -np.inf).max(axis=(4, 5))


def make_resnet_stem(rng):
    mean, beta = normal(rng, 2, 32, scale=0.2)
    var, gamma = rng.uniform(0.5, 1.5, (2, 32)).astype(np.float32)
    x, w = normal(rng, 1, 3, 96, 96), normal(rng, 32, 3, 7, 7, scale=0.08)
    return RESNET_STEM, (x, w, mean, var, gamma, beta), resnet_stem


GATED_RECURRENCE = """
#id = affine_map<(b, h) -> (b, h)>
!state = tensor<16x96xf32>
!both = tensor<16x192xf32>
func.func @f(%inputs: tensor<?x16x192xf32>, %u: tensor<96x192xf32>, %h0: !state) -> !state {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %steps = tensor.dim %inputs, %c0 : tensor<?x16x192xf32>
  %last = scf.for %t = %c0 to %steps step %c1 iter_args(%h = %h0) -> (!state) {
    %0 = tensor.extract_slice %inputs[%t, 0, 0] [1, 16, 192] [1, 1, 1]
        : tensor<?x16x192xf32> to !both
    %1 = linalg.matmul ins(%h, %u : !state, tensor<96x192xf32>) outs(%0 : !both) -> !both
    %2 = tensor.extract_slice %1[0, 0] [16, 96] [1, 1] : !both to !state
    %3 = tensor.extract_slice %1[0, 96] [16, 96] [1, 1] : !both to !state
    %4 = tensor.empty() : !state
    %5 = linalg.generic {indexing_maps = [#id, #id, #id, #id],
        iterator_types = ["parallel", "parallel"]}
        ins(%2, %3, %h : !state, !state, !state) outs(%4 : !state) {
    ^bb0(%gate: f32, %candidate: f32, %old: f32, %out: f32):
      %6 = arith.negf %gate : f32
      %7 = math.exp %6 : f32
      %8 = arith.addf %7, %one : f32
      %9 = math.tanh %candidate : f32
      %10 = arith.subf %9, %old : f32
      %11 = arith.divf %10, %8 : f32
      %12 = arith.addf %old, %11 : f32
      linalg.yield %12 : f32
    } -> !state
    scf.yield %5 : !state
  }
  return %last : !state
}
"""


def gated_recurrence(inputs, u, h):
    for x in inputs:
        gate, candidate = np.split(x + h @ u, 2, axis=1)
        h = h + (np.tanh(candidate) - h) / (1 + np.exp(-gate))
    return h


def make_gated_recurrence(rng):
    inputs, u = normal(rng, 60, 16, 192), normal(rng, 96, 192, scale=0.08)
    return GATED_RECURRENCE, (inputs, u, normal(rng, 16, 96, scale=0.5)), gated_recurrence


DESCRIPTOR_MATCHING = """
#query = affine_map<(q, t, w) -> (q, w)>
#train = affine_map<(q, t, w) -> (t, w)>
#pair = affine_map<(q, t, w) -> (q, t)>
#id = affine_map<(q, t) -> (q, t)>
#row = affine_map<(q, t) -> (q)>
func.func @f(%query: tensor<?x8xi32>, %train: tensor<?x8xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %far = arith.constant 2147483647 : i32
  %nq = tensor.dim %query, %c0 : tensor<?x8xi32>
  %nt = tensor.dim %train, %c0 : tensor<?x8xi32>
  %0 = tensor.empty(%nq, %nt) : tensor<?x?xi32>
  %1 = linalg.fill ins(%zero : i32) outs(%0 : tensor<?x?xi32>) -> tensor<?x?xi32>
  %2 = linalg.generic {indexing_maps = [#query, #train, #pair],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%query, %train : tensor<?x8xi32>, tensor<?x8xi32>) outs(%1 : tensor<?x?xi32>) {
  ^bb0(%a: i32, %b: i32, %acc: i32):
    %x = arith.xori %a, %b : i32
    %bits = math.ctpop %x : i32
    %r = arith.addi %acc, %bits : i32
    linalg.yield %r : i32
  } -> tensor<?x?xi32>
  %3 = tensor.empty(%nq) : tensor<?xi32>
  %4 = linalg.fill ins(%far : i32) outs(%3 : tensor<?xi32>) -> tensor<?xi32>
  %5 = linalg.fill ins(%zero : i32) outs(%3 : tensor<?xi32>) -> tensor<?xi32>
  %6:2 = linalg.generic {indexing_maps = [#id, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%2 : tensor<?x?xi32>) outs(%4, %5 : tensor<?xi32>, tensor<?xi32>) {
  ^bb0(%d: i32, %best: i32, %where: i32):
    %t = linalg.index 1 : index
    %i = arith.index_cast %t : index to i32
    %closer = arith.cmpi slt, %d, %best : i32
    %m = arith.minsi %d, %best : i32
    %w = arith.select %closer, %i, %where : i32
    linalg.yield %m, %w : i32, i32
  } -> (tensor<?xi32>, tensor<?xi32>)
  return %6#0, %6#1 : tensor<?xi32>, tensor<?xi32>
}
"""


def descriptor_matching(query, train):
    distance = np.bitwise_count((query[:, None] ^ train).view(np.uint32)).sum(2, dtype=np.int32)
    return distance.min(axis=1), distance.argmin(axis=1).astype(np.int32)


def make_descriptor_matching(rng):
    train = rng.integers(-(2**31), 2**31, (1000, 8), dtype=np.int32)
    flips = np.packbits(rng.random((500, 256)) < 0.1, axis=1).view(np.int32)
    query = train[rng.integers(0, 1000, 500)] ^ flips
    return DESCRIPTOR_MATCHING, (query, train), descriptor_matching


PROGRAMS = {
    "inverted_residual": make_inverted_residual,
    "detection_decode": make_detection_decode,
    "cached_attention": make_cached_attention,
    "quantized_dense": make_quantized_dense,
    "feature_interaction": make_feature_interaction,
    "resnet_stem": make_resnet_stem,
    "gated_recurrence": make_gated_recurrence,
    "descriptor_matching": make_descriptor_matching,
}
