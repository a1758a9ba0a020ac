# cython: auto_pickle=False
"""The compiler and the loader."""

from cpython.buffer cimport PyBUF_READ, PyBuffer_FillInfo
from cpython.memoryview cimport PyMemoryView_FromMemory, PyMemoryView_GET_BUFFER
from libc.stdint cimport uint64_t, uintptr_t
from libcpp.map cimport map
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector

from mlirjit._native cimport core

STAGES = tuple([core.stageNames[i].decode() for i in range(core.stageNames.size())])
# In the order of the C++ enums.
TRACES = (None, "time", "ir")
SEVERITIES = ("note", "warning", "error", "remark")


cdef bytes encode(str text):
    return text.encode("utf-8", "surrogateescape")


cdef str decode(bytes text):
    return text.decode("utf-8", "replace")


cdef str decode_name(bytes name):
    return name.decode("utf-8", "surrogateescape")


cdef string_view bytes_of(object view) except *:
    """Of a contiguous memoryview, which must outlive the result."""
    if type(view) is not memoryview or not view.c_contiguous:
        raise TypeError("expected a contiguous memoryview")
    cdef const Py_buffer *buffer = PyMemoryView_GET_BUFFER(view)
    return string_view(<const char *>buffer.buf, buffer.len)


def address_of(view):
    return <uintptr_t>bytes_of(view).data()


def checksum(view):
    cdef string_view content = bytes_of(view)
    cdef uint64_t found
    with nogil:
        found = core.checksum(content)
    return found


cdef class MappedFile:
    """A buffer of a file's bytes, which later writes to the file leave as they are."""

    cdef core.MappedFile file

    def __cinit__(self, int descriptor):
        if not self.file.map(descriptor):
            raise OSError("the file cannot be leased")

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.file.data, self.file.size, True, flags)


cdef list listed(vector[core.Diagnostic] found):
    return [
        (SEVERITIES[item.severity], decode(item.message), decode_name(item.file),
         item.line, item.column)
        for item in found
    ]


cdef class Compilation:
    """One source on its way to an object file. A step that fails returns False or None."""

    cdef core.Compilation *compilation
    cdef tuple weights

    def __cinit__(self, bytes source, str name, options, bint is_llvm, tuple weights=()):
        cdef core.Options settings
        cdef vector[string_view] views
        settings.optLevel = options.opt_level
        settings.pipeline = encode(options.pipeline or "")
        settings.checks = options.checks
        settings.checkRaces = options.check_races
        settings.fastmath = options.fastmath
        settings.parallel = options.parallel
        settings.debug = options.debug
        settings.trace = <core.Tracing><int>TRACES.index(options.trace)
        settings.explain = options.explain
        settings.isLlvm = is_llvm
        settings.standalone = options.standalone
        settings.implicitModule = options.implicit_module
        settings.exportSymbols = options.export_symbols
        settings.isPortable = options.portable
        settings.isPrepared = options.prepared
        settings.cPrefix = encode(options.c_prefix)
        settings.triple = encode(options.triple)
        settings.cpu = encode(options.cpu)
        settings.features = encode(options.features)
        settings.entry = encode(options.entry)
        self.compilation = new core.Compilation(source, encode(name), settings)
        self.weights = weights
        for weight in weights:
            views.push_back(bytes_of(weight))
        self.compilation.setWeights(views)

    def __dealloc__(self):
        del self.compilation

    def advance(self, str stage):
        cdef core.Stage target = <core.Stage><int>STAGES.index(stage)
        cdef bint succeeded
        with nogil:
            succeeded = self.compilation.advance(target)
        return succeeded

    def split_weights(self, bint folds, keep):
        """The fields of a Split. `keep` must copy each extracted weight, from a memoryview."""
        cdef core.Split split
        cdef string_view view
        cdef bint succeeded
        with nogil:
            succeeded = self.compilation.splitWeights(folds, split)
        if not succeeded:
            return None
        extracted = []
        for view in split.extracted:
            lent = PyMemoryView_FromMemory(<char *>view.data(), view.size(), PyBUF_READ)
            extracted.append(keep(lent))
        return <bytes>split.text, extracted, <bytes>split.folding, list(split.places)

    def run_pipeline_only(self):
        cdef bint succeeded
        with nogil:
            succeeded = self.compilation.runPipelineOnly()
        return succeeded

    def resume_from_llvm(self, bytes text):
        cdef string source = text
        cdef bint succeeded
        with nogil:
            succeeded = self.compilation.resumeFromLlvm(source)
        return succeeded

    def output(self):
        cdef string text
        cdef bint succeeded
        with nogil:
            succeeded = self.compilation.print(text)
        return <bytes>text if succeeded else None

    def interface(self):
        return decode(self.compilation.interface())

    def take_trace(self):
        return decode(self.compilation.takeTrace())

    def diagnostics(self):
        return listed(self.compilation.diagnostics())


cdef class Library:
    """An object file in memory, with its imports bound to `addresses`."""

    cdef core.Library library

    def __cinit__(self, bytes code, dict addresses, bint debug):
        cdef map[string, uintptr_t] symbols
        cdef string contents = code
        cdef string problem
        for name, address in addresses.items():
            symbols[encode(name)] = address
        with nogil:
            problem = self.library.load(contents, symbols, debug)
        if not problem.empty():
            raise RuntimeError(decode(problem))

    def address(self, str name):
        return self.library.address(encode(name))

    def is_read_only(self, uintptr_t address):
        return self.library.isReadOnly(address)


def imports(bytes code):
    cdef vector[string] names
    cdef string problem = core.Library.imports(code, names)
    if not problem.empty():
        raise RuntimeError(decode(problem))
    return [decode_name(name) for name in names]


def combine(parts):
    """One MLIR text out of `linking.Part`s, and the diagnostics if that failed."""
    cdef vector[core.Part] converted
    cdef vector[core.Diagnostic] problems
    cdef string text
    for part in parts:
        converted.resize(converted.size() + 1)
        converted.back().source = part.source.content
        converted.back().name = encode(part.source.name)
        converted.back().isLlvm = part.source.is_llvm
        converted.back().exports = {encode(new): encode(own) for new, own in part.exports.items()}
        converted.back().links = {encode(own): encode(new) for own, new in part.links.items()}
        converted.back().sharesGlobals = part.shares_globals
        converted.back().isWhole = part.is_whole
    with nogil:
        problems = core.combine(converted, text)
    return <bytes>text, listed(problems)


def build_id():
    return <bytes>core.buildId()


def describe_passes():
    """The name, description and options of each of our passes."""
    cdef vector[core.PassDescription] table = core.describePasses()
    return [
        (decode(row.name), decode(row.description),
         {decode(name): decode(text) for name, text in dict(row.options).items()})
        for row in table
    ]


def registered_ops(str dialect):
    return [decode(name) for name in core.registeredOps(encode(dialect))]


def describe_host():
    cdef core.Host host = core.describeHost()
    return {
        "llvm": decode(host.llvmVersion),
        "triple": decode(host.triple),
        "cpu": decode(host.cpu),
        "features": decode(host.features),
    }


def parse_runner_flags(arguments, str version):
    cdef core.RunnerFlags flags
    cdef vector[string] words = [encode(argument) for argument in arguments]
    complaint = decode(core.parseRunnerFlags(words, encode(version), flags))
    return {
        "complaint": complaint,
        "is_valid": flags.isValid,
        "probe": flags.probe,
        "implicit_module": flags.implicitModule,
        "opt_level": flags.optLevel,
        "input": decode_name(flags.input),
        "entry": decode(flags.entry),
        "result": decode(flags.result),
        "features": decode(flags.features),
        "object_file": decode_name(flags.objectFile),
        "foreign_triple": decode(flags.foreignTriple),
        "libraries": [decode_name(path) for path in flags.libraries],
    }


def support_symbols():
    cdef vector[core.SupportSymbol] table = core.supportSymbols()
    return [(decode(row.name), row.address, decode(row.signature)) for row in table]
