# cython: auto_pickle=False
"""The kind of a container or an object: all that the code for it depends on.

A number's kind, a str's and None's is its class. Any other is a tuple that starts with a word:

    array: dtype, rank, whether it is dense, whether it is writable     scalar: dtype
    tuple: class, kinds       list or set: class, a set of kinds        fixed list: kinds
    dict: class, two sets     fields: keys and their kinds              object: class, the same
    range                     member: its enum      static: itself      opaque: class
    typed: the dtypes that it declares, the kind of a list or a dict
"""

cimport cython
from cpython.object cimport PyObject

from mlirjit._native cimport ndarray as np
from mlirjit._native.ndarray cimport PyArrayObject

from collections import deque

np._import_array()

# A list or a dict whose items differ in kind is taken item by item, up to this length.
cdef Py_ssize_t LONGEST_FIXED = 64
# So is any, up to this length, for a function that differentiates or maps over one.
cdef Py_ssize_t LONGEST_PARAMETERS = 1024
cdef Py_ssize_t DEEPEST = 40

# By class: "plain" or one of the words above. `categorize` finds a new one's.
cdef dict known = {}
cdef object categorize = None, declared_dtypes = None
cdef dict kinds = {}


def use_categories(of_class, of_items):
    global categorize, declared_dtypes
    categorize, declared_dtypes = of_class, of_items


cdef inline object category_of(object kind):
    found = known.get(kind)
    if found is None:
        found = known[kind] = categorize(kind)
    return found


cdef object outline(object kind):
    """The same for kinds that one container can hold."""
    if type(kind) is not tuple:
        return kind is str
    if kind[0] == "tuple":
        return tuple([outline(item) for item in kind[2]])
    return kind[:3] if kind[0] == "array" else kind[:2] if kind[0] == "object" else kind[0]


def fields_of(value):
    """An object's own attributes."""
    fields = dict(getattr(value, "__dict__", ()))
    for owner in type(value).__mro__:
        for name, member in vars(owner).items() if "__slots__" in vars(owner) else ():
            if type(member).__name__ == "member_descriptor" and hasattr(value, name):
                fields[name] = getattr(value, name)
    return fields


@cython.final
cdef class Survey:
    """Of one call's arguments. It notices a container that lies at two places among them."""

    def __cinit__(self, bint fixes_containers):
        self.paths, self.open_classes, self.fixes_containers = {}, [], fixes_containers

    cdef object interned(self, object value, size_t path):
        """Equal kinds are one object, which never goes."""
        kind = self.kind_at(value, path)
        return kinds.setdefault(kind, kind)

    cdef frozenset kinds_in(self, object items, size_t path):
        cdef PyObject *plain = NULL
        found, last = set(), None
        for item in items:
            if <PyObject *>(<PyObject *>item).ob_type != plain:
                kind = self.kind_at(item, path)
                plain = <PyObject *>kind if type(kind) is not tuple else NULL
                if kind != last:
                    found.add(kind)
                    last = kind
        return frozenset(found)

    cdef object of_object(self, object value, size_t path):
        if type(value) in self.open_classes:
            return "opaque", type(value)
        self.open_classes.append(type(value))
        fields = tuple([
            (name, self.kind_at(field, 31 * path + <size_t>hash(name)))
            for name, field in sorted(fields_of(value).items(), key=first)])
        self.open_classes.pop()
        return "object", type(value), fields

    cdef object kind_at(self, object value, size_t path):
        cdef int flags
        kind = type(value)
        category = category_of(kind)
        if category == "plain":
            return kind
        if category == "array":
            flags = np.PyArray_FLAGS(<PyArrayObject *>value)
            return ("array", <object>np.PyArray_DESCR(<PyArrayObject *>value),
                    np.PyArray_NDIM(<PyArrayObject *>value),
                    flags & np.NPY_ARRAY_C_CONTIGUOUS != 0, flags & np.NPY_ARRAY_WRITEABLE != 0)
        if category == "scalar":
            return "scalar", value.dtype
        if kind is deque and value.maxlen is not None:
            return "opaque", kind
        if category == "static":
            return "static", value
        if category in ("range", "member", "opaque") or len(self.open_classes) > DEEPEST:
            return category if category in ("range", "member") else "opaque", kind
        if category == "tuple":
            return "tuple", kind, tuple([
                self.kind_at(item, 31 * path + i + 1) for i, item in enumerate(value)])
        if self.paths.setdefault(<size_t><PyObject *>value, path) != path:
            self.has_aliases = True
        if category == "object":
            return self.of_object(value, path)
        if kind is not list and kind is not dict and (declared := declared_dtypes(value)):
            return "typed", declared, self.contents(value, category, path)
        return self.contents(value, category, path)

    cdef object contents(self, object value, object category, size_t path):
        kind = type(value)
        self.open_classes.append(None)
        items = self.kinds_in(value.values() if category == "dict" else value, 31 * path)
        is_fixed = self.fixes_containers and len(value) <= LONGEST_PARAMETERS
        is_mixed = len(items) > 1 and len(value) <= LONGEST_FIXED
        if category == "dict":
            keys = self.kinds_in(value, 31 * path)
            found = "dict", kind, keys, items, getattr(value, "default_factory", None)
            if (is_mixed or is_fixed) and kind is dict and keys <= {str}:
                found = "fields", tuple([(key, self.kind_at(item, 31 * path + <size_t>hash(key)))
                                         for key, item in value.items()])
        elif kind is list and (
                is_fixed or (is_mixed and len({outline(x) for x in items - {type(None)}}) > 1)):
            found = "fixed list", tuple([self.kind_at(item, 31 * path + i + 1)
                                         for i, item in enumerate(value)])
        else:
            found = category, kind, items
        self.open_classes.pop()
        return found


def first(pair):
    return pair[0]


def kind_of(value, bint fixes_containers=False):
    return Survey(fixes_containers).interned(value, 1)
