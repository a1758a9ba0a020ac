// The C functions that the sparsifier calls, over upstream's storage classes and file reader.
#include "stdlib/Symbols.h"

#include "runtime/host.h"

#include "mlir/ExecutionEngine/CRunnerUtils.h"
#include "mlir/ExecutionEngine/SparseTensor/File.h"
#include "mlir/ExecutionEngine/SparseTensor/Storage.h"

#include <fstream>
#include <sstream>

// Upstream defines these in a shared library that we do not link.
f16::f16(float value) : bits(mlirjit_double_to_f16(value)) {}
bf16::bf16(float value) : bits(mlirjit_double_to_bf16(value)) {}
bool operator==(const f16 &a, const f16 &b) { return a.bits == b.bits; }
bool operator==(const bf16 &a, const bf16 &b) { return a.bits == b.bits; }
std::ostream &operator<<(std::ostream &out, const f16 &x) {
  return out << mlirjit_f16_to_float(x.bits);
}
std::ostream &operator<<(std::ostream &out, const bf16 &x) {
  return out << mlirjit_bf16_to_float(x.bits);
}

using namespace mlir::sparse_tensor;

namespace mlirjit {
namespace {

template <typename T> using Array = StridedMemRefType<T, 1>;
template <typename T> using Cell = StridedMemRefType<T, 0>;
using Indices = Array<uint64_t>;
using Tensor = SparseTensorStorageBase;

template <typename MemRef> auto *contents(MemRef *memref) { return memref->data + memref->offset; }

template <typename T> void expose(Array<T> *out, const T *data, size_t size) {
  T *elements = const_cast<T *>(data);
  // No allocated pointer: the tensor keeps this memory.
  *out = {nullptr, elements, 0, {static_cast<int64_t>(size)}, {1}};
}

struct Request {
  Indices *dimSizes, *levelSizes;
  Array<LevelType> *levelTypes;
  Indices *dimToLevel, *levelToDim;
  Action action;
  void *input;
};

template <typename P, typename C, typename V> void *create(const Request &r) {
  using Storage = SparseTensorStorage<P, C, V>;
  uint64_t dims = r.dimSizes->sizes[0], levels = r.levelSizes->sizes[0];
  const uint64_t *sizes = contents(r.levelSizes), *forward = contents(r.dimToLevel),
                 *back = contents(r.levelToDim);
  const LevelType *types = contents(r.levelTypes);
  switch (r.action) {
  case Action::kEmpty:
    return Storage::newEmpty(dims, contents(r.dimSizes), levels, sizes, types, forward, back);
  case Action::kFromReader:
    return static_cast<SparseTensorReader *>(r.input)->readSparseTensor<P, C, V>(
        levels, sizes, types, forward, back);
  case Action::kPack:
    return Storage::newFromBuffers(dims, contents(r.dimSizes), levels, sizes, types, forward, back,
                                   dims, static_cast<intptr_t *>(r.input));
  case Action::kSortCOOInPlace:
    static_cast<Storage *>(r.input)->sortInPlace();
    return r.input;
  }
  return nullptr;
}

/// Calls `use` with a value of the integer type that `type` names.
template <typename Use> void *withIndexType(OverheadType type, Use use) {
  return type == OverheadType::kU8    ? use(uint8_t())
         : type == OverheadType::kU16 ? use(uint16_t())
         : type == OverheadType::kU32 ? use(uint32_t())
                                      : use(uint64_t());
}

/// Each combination takes long to build, so we offer those that upstream does.
template <typename P, typename C, typename V>
constexpr bool isOffered = std::is_floating_point_v<V> ||
                           (std::is_same_v<P, C> &&
                            (sizeof(P) == 8 || !mlir::sparse_tensor::detail::is_complex<V>::value));

template <typename V>
void *createWith(OverheadType positions, OverheadType coordinates, const Request &request) {
  return withIndexType(positions, [&]<typename P>(P) {
    return withIndexType(coordinates, [&]<typename C>(C) -> void * {
      if constexpr (isOffered<P, C, V>)
        return create<P, C, V>(request);
      return nullptr;
    });
  });
}

void *newTensor(Indices *dimSizes, Indices *levelSizes, Array<LevelType> *levelTypes,
                Indices *dimToLevel, Indices *levelToDim, OverheadType positions,
                OverheadType coordinates, PrimaryType values, Action action, void *input) {
  Request request{dimSizes, levelSizes, levelTypes, dimToLevel, levelToDim, action, input};
  void *tensor = nullptr;
#define TRY_VALUE_TYPE(NAME, V)                                                                    \
  if (values == PrimaryType::k##NAME)                                                              \
    tensor = createWith<V>(positions, coordinates, request);
  MLIR_SPARSETENSOR_FOREVERY_V(TRY_VALUE_TYPE)
  if (!tensor)
    mlirjit_fault(MLIRJIT_FAULT_VALUE, "0:0:\0unsupported combination of sparse tensor types", 0,
                  0);
  return tensor;
}

template <typename V> void getValues(Array<V> *out, Tensor *tensor) {
  std::vector<V> *values;
  tensor->getValues(&values);
  expose(out, values->data(), values->size());
}

template <typename I, void (Tensor::*get)(std::vector<I> **, uint64_t)>
void getIndices(Array<I> *out, Tensor *tensor, uint64_t level) {
  std::vector<I> *indices;
  (tensor->*get)(&indices, level);
  expose(out, indices->data(), indices->size());
}

template <typename V> void insert(Tensor *tensor, Indices *at, Cell<V> *value) {
  tensor->lexInsert(contents(at), *contents(value));
}

template <typename V>
void insertRow(Tensor *tensor, Indices *at, Array<V> *values, Array<bool> *filled, Indices *added,
               uint64_t count) {
  tensor->expInsert(contents(at), contents(values), contents(filled), contents(added), count,
                    values->sizes[0]);
}

uint64_t levelSize(Tensor *tensor, uint64_t level) { return tensor->getLvlSize(level); }
uint64_t dimSize(Tensor *tensor, uint64_t dim) { return tensor->getDimSize(dim); }
void endInsertion(Tensor *tensor) { tensor->endLexInsert(); }
template <typename T> void destroy(T *object) { delete object; }

const char *fileFromEnvironment(uint64_t number) {
  const char *name = getenv(("TENSOR" + std::to_string(number)).c_str());
  if (!name)
    mlirjit_fault(MLIRJIT_FAULT_VALUE, "0:0:\0Environment variable TENSOR{0} is not set", number,
                  0);
  return name;
}

SparseTensorReader *openReader(const char *file, Indices *shape, PrimaryType values) {
  SparseTensorReader *reader =
      SparseTensorReader::create(file, shape->sizes[0], contents(shape), values);
  // Upstream checks this only in builds with assertions.
  bool fits = reader->getRank() == uint64_t(shape->sizes[0]);
  for (uint64_t dim = 0; fits && dim < reader->getRank(); ++dim)
    fits = contents(shape)[dim] == 0 || contents(shape)[dim] == reader->getDimSize(dim);
  if (!fits) {
    delete reader;
    mlirjit_fault(MLIRJIT_FAULT_VALUE, "0:0:\0the file holds a sparse tensor of another shape", 0,
                  0);
  }
  return reader;
}

uint64_t entryCount(SparseTensorReader *reader) { return reader->getNSE(); }

void readSizes(Indices *out, SparseTensorReader *reader) {
  expose(out, reader->getDimSizes(), reader->getRank());
}

template <typename C, typename V>
bool readEntries(SparseTensorReader *reader, Indices *dimToLevel, Indices *levelToDim,
                 Array<C> *coordinates, Array<V> *values) {
  return reader->readToBuffers<C, V>(dimToLevel->sizes[0], contents(dimToLevel),
                                     contents(levelToDim), contents(coordinates), contents(values));
}

/// Writes the extended FROSTT format; with no file name, to standard output.
struct Writer {
  std::string file;
  std::ostringstream text;
};

Writer *openWriter(const char *file) {
  auto *writer = new Writer{file, {}};
  writer->text << "# extended FROSTT format\n";
  return writer;
}

void writeHeader(Writer *writer, uint64_t rank, uint64_t entries, Indices *sizes) {
  writer->text << rank << ' ' << entries << '\n';
  for (uint64_t dim = 0; dim < rank; ++dim)
    writer->text << contents(sizes)[dim] << (dim + 1 < rank ? ' ' : '\n');
}

template <typename V> void writeEntry(Writer *writer, uint64_t rank, Indices *at, Cell<V> *value) {
  for (uint64_t dim = 0; dim < rank; ++dim)
    writer->text << contents(at)[dim] + 1 << ' ';
  writer->text << *contents(value) << '\n';
}

void closeWriter(Writer *writer) {
  bool isWritten = true;
  if (std::string text = writer->text.str(); writer->file.empty())
    mlirjit_write(1, text.data(), text.size());
  else
    isWritten = bool((std::ofstream(writer->file) << text).flush());
  delete writer;
  if (!isWritten)
    mlirjit_fault(MLIRJIT_FAULT_VALUE, "0:0:\0cannot write the sparse tensor's file", 0, 0);
}

template <typename C>
void addIndexType(std::vector<SupportSymbol> &table, const std::string &name) {
  const char *getter = "void (ptr, ptr, i64)";
  addSymbol(table, "_mlir_ciface_sparsePositions" + name, getIndices<C, &Tensor::getPositions>,
            getter);
  addSymbol(table, "_mlir_ciface_sparseCoordinates" + name, getIndices<C, &Tensor::getCoordinates>,
            getter);
  addSymbol(table, "_mlir_ciface_sparseCoordinatesBuffer" + name,
            getIndices<C, &Tensor::getCoordinatesBuffer>, getter);
#define ADD_READER(NAME, V)                                                                        \
  addSymbol(table, "_mlir_ciface_getSparseTensorReaderReadToBuffers" + name + #NAME,               \
            readEntries<C, V>, "i1 (ptr, ptr, ptr, ptr, ptr)");
  MLIR_SPARSETENSOR_FOREVERY_V(ADD_READER)
}

template <typename V>
void addValueType(std::vector<SupportSymbol> &table, const std::string &name) {
  addSymbol(table, "_mlir_ciface_sparseValues" + name, getValues<V>, "void (ptr, ptr)");
  addSymbol(table, "_mlir_ciface_lexInsert" + name, insert<V>, "void (ptr, ptr, ptr)");
  addSymbol(table, "_mlir_ciface_expInsert" + name, insertRow<V>,
            "void (ptr, ptr, ptr, ptr, ptr, i64)");
  addSymbol(table, "_mlir_ciface_outSparseTensorWriterNext" + name, writeEntry<V>,
            "void (ptr, i64, ptr, ptr)");
}

} // namespace

void addSparseTensors(std::vector<SupportSymbol> &table) {
#define ADD_INDEX_TYPE(NAME, C) addIndexType<C>(table, #NAME);
#define ADD_VALUE_TYPE(NAME, V) addValueType<V>(table, #NAME);
  MLIR_SPARSETENSOR_FOREVERY_O(ADD_INDEX_TYPE)
  MLIR_SPARSETENSOR_FOREVERY_V(ADD_VALUE_TYPE)
  addSymbol(table, "_mlir_ciface_newSparseTensor", newTensor,
            "ptr (ptr, ptr, ptr, ptr, ptr, i32, i32, i32, i32, ptr)");
  addSymbol(table, "sparseLvlSize", levelSize, "i64 (ptr, i64)");
  addSymbol(table, "sparseDimSize", dimSize, "i64 (ptr, i64)");
  addSymbol(table, "endLexInsert", endInsertion, "void (ptr)");
  addSymbol(table, "delSparseTensor", destroy<Tensor>, "void (ptr)");
  addSymbol(table, "getTensorFilename", fileFromEnvironment, "ptr (i64)");
  addSymbol(table, "_mlir_ciface_createCheckedSparseTensorReader", openReader,
            "ptr (ptr, ptr, i32)");
  addSymbol(table, "_mlir_ciface_getSparseTensorReaderDimSizes", readSizes, "void (ptr, ptr)");
  addSymbol(table, "getSparseTensorReaderNSE", entryCount, "i64 (ptr)");
  addSymbol(table, "delSparseTensorReader", destroy<SparseTensorReader>, "void (ptr)");
  addSymbol(table, "createSparseTensorWriter", openWriter, "ptr (ptr)");
  addSymbol(table, "_mlir_ciface_outSparseTensorWriterMetaData", writeHeader,
            "void (ptr, i64, i64, ptr)");
  addSymbol(table, "delSparseTensorWriter", closeWriter, "void (ptr)");
}

} // namespace mlirjit
