"""Declarations from the facade of the compiler and the loader."""

from libc.stdint cimport uint64_t, uintptr_t
from libcpp cimport bool
from libcpp.map cimport map
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.utility cimport pair
from libcpp.vector cimport vector


cdef extern from "api/Api.h" namespace "mlirjit" nogil:
    cdef enum class Stage:
        pass

    const vector[string] stageNames

    cdef enum class Tracing:
        pass

    cdef cppclass Options:
        Tracing trace
        int optLevel
        string pipeline, entry, cPrefix, triple, cpu, features
        bool checks, checkRaces, fastmath, parallel, debug, explain
        bool isLlvm, standalone, implicitModule, exportSymbols, isPortable, isPrepared

    cdef cppclass Diagnostic:
        int severity
        string message, file
        unsigned line, column

    cdef cppclass Split:
        string text, folding
        vector[string_view] extracted
        vector[pair[uint64_t, uint64_t]] places

    cdef cppclass Compilation:
        Compilation(string, string, Options) except +
        void setWeights(vector[string_view])
        bool splitWeights(bool, Split &)
        bool advance(Stage)
        bool runPipelineOnly()
        bool print(string &)
        bool resumeFromLlvm(string)
        string interface()
        string takeTrace()
        vector[Diagnostic] diagnostics()

    cdef cppclass PassDescription:
        string name, description
        map[string, string] options

    cdef cppclass Part:
        string source, name
        map[string, string] exports, links
        bool isLlvm, sharesGlobals, isWhole

    cdef cppclass Library:
        @staticmethod
        string imports(const string &, vector[string] &)
        string load(const string &, const map[string, uintptr_t] &, bool)
        uintptr_t address(const string &)
        bool isReadOnly(uintptr_t)

    cdef cppclass MappedFile:
        bool map(int)
        char *data
        size_t size

    cdef cppclass Host:
        string llvmVersion, triple, cpu, features

    cdef cppclass SupportSymbol:
        string name, signature
        uintptr_t address

    cdef cppclass RunnerFlags:
        bool isValid, probe, implicitModule
        int optLevel
        string input, entry, result, features, objectFile, foreignTriple
        vector[string] libraries

    string parseRunnerFlags(const vector[string] &, const string &, RunnerFlags &)
    vector[Diagnostic] combine(vector[Part], string &)
    vector[PassDescription] describePasses()
    vector[string] registeredOps(const string &)
    Host describeHost()
    string buildId()
    uint64_t checksum(string_view)
    vector[SupportSymbol] supportSymbols()
