"""The functions of libc and libm that a program may declare, with their LLVM types."""

from __future__ import annotations

import functools
import os

# T is a real type and Z a complex one, by the suffix of the name.
_MATH = {
    "T (T)": """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1
        fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round roundeven sin sinh
        sqrt tan tanh tgamma trunc y0 y1""",
    "T (T, T)": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "T (T, T, T)": "fma",
    "T (T, i32)": "ldexp scalbn",
    "T (i32, T)": "jn yn",
    "T (T, ptr)": "frexp modf",
    "T (T, T, ptr)": "remquo",
    "T (ptr)": "nan",
    "i32 (T)": "ilogb",
    "i64 (T)": "llrint llround lrint lround",
    "void (T, ptr, ptr)": "sincos",
    "Z (Z)": """cacos cacosh casin casinh catan catanh ccos ccosh cexp clog conj csin csinh csqrt
        ctan ctanh""",
    "Z (Z, Z)": "cpow",
    "T (Z)": "cabs carg",
}
_OTHERS = {
    "double ()": "drand48",
    "double (ptr)": "atof",
    "double (ptr, ptr)": "strtod",
    "float (ptr, ptr)": "strtof",
    "i32 ()": "getchar getpid rand sched_yield",
    "i32 (i32)": """abs close isalnum isalpha isdigit islower isspace isupper sleep tolower toupper
        usleep""",
    "i32 (i32, ptr)": "clock_gettime",
    "i32 (ptr)": "atoi fclose feof fflush fgetc remove",
    "i32 (ptr, ptr)": "gettimeofday nanosleep strcmp",
    "i32 (ptr, ptr, i64)": "bcmp memcmp strncmp",
    "i32 (ptr, ...)": "scanf",
    "i32 (ptr, ptr, ...)": "fscanf sprintf sscanf",
    "i32 (ptr, i64, ptr, ...)": "snprintf",
    "i64 ()": "clock lrand48 random",
    "i64 (i64)": "labs llabs",
    "i64 (ptr)": "atol atoll strlen time",
    "i64 (ptr, i64)": "strnlen",
    "i64 (i32, ptr, i64)": "read write",
    "i64 (ptr, ptr, i32)": "strtol strtoll strtoul strtoull",
    "i64 (ptr, i64, i64, ptr)": "fread",
    "ptr (ptr)": "getenv strdup",
    "ptr (ptr, i32)": "strchr strrchr",
    "ptr (ptr, ptr)": "fopen strcat strcpy strstr",
    "ptr (ptr, i32, i64)": "memchr memset",
    "ptr (ptr, i32, ptr)": "fgets",
    "ptr (ptr, ptr, i64)": "memcpy memmove strncat strncpy",
    "ptr (ptr, ptr, i64, i64, ptr)": "bsearch",
    "void (i32)": "exit srand srandom",
    "void (i64)": "srand48",
    "void (ptr)": "perror",
    "void (ptr, i64, i64, ptr)": "qsort",
    # Data, not functions.
    "": "stderr stdin stdout",
}


@functools.cache
def signatures() -> dict[str, str]:
    table = {name: type_ for type_, names in _OTHERS.items() for name in names.split()}
    precisions = {"": ("double", "{ double, double }"), "f": ("float", "[2 x float]")}
    if os.uname().machine == "x86_64":
        precisions |= {"f": ("float", "<2 x float>"), "l": ("x86_fp80", "")}
    for suffix, (real, complex_) in precisions.items():
        for pattern, names in _MATH.items():
            if complex_ or "Z" not in pattern:
                type_ = pattern.replace("T", real).replace("Z", complex_)
                table |= {name + suffix: type_ for name in names.split()}
    return table
