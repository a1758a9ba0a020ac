# How values lie in words. `_frontend/ops/boxing.py` writes these descriptions, as JSON.

cdef enum Form:
    BOOL
    SIGNED
    UNSIGNED
    REAL
    COMPLEX
    CONSTANT
    MAYBE
    GROUP
    ARRAY
    VIEWED
    STR
    RANGE
    ONE_OF
    OBJECT
    LIST
    SET
    DICT
    CELL

cdef dict NUMBER_FORMS = {"b": BOOL, "i": SIGNED, "u": UNSIGNED, "f": REAL, "c": COMPLEX}
cdef dict OTHER_FORMS = {
    "constant": CONSTANT, "maybe": MAYBE, "group": GROUP, "array": ARRAY, "viewed": VIEWED,
    "str": STR, "range": RANGE, "one of": ONE_OF, "object": OBJECT, "list": LIST, "set": SET,
    "dict": DICT, "cell": CELL,
}


@cython.final
cdef class Format:
    cdef Form form
    cdef Py_ssize_t width
    # Of a group, an object or a maybe: its parts. Of a container: what it holds, or None for that.
    cdef list parts
    cdef dict details
    # A number's dtype if it is NumPy's, and an array's.
    cdef object dtype
    cdef bint is_plain
    cdef int64_t lowest, highest


cdef Format read_format(dict details, list slots):
    """The containers' parts are still the numbers of their slots."""
    cdef Format own = Format.__new__(Format)
    own.details, own.width, own.parts = details, 1, []
    if details["form"] == "number":
        dtype = numpy.dtype(details["dtype"])
        own.form, own.is_plain = NUMBER_FORMS[dtype.kind], True
        own.width = 1 + (own.form == COMPLEX)
        own.dtype = None if details["python"] else dtype
        if own.form == SIGNED:
            own.lowest, own.highest = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
        return own
    own.form = OTHER_FORMS[details["form"]]
    if own.form >= LIST:
        slots.append(own)
    elif own.form == ARRAY:
        own.dtype = numpy.dtype(details["dtype"])
        own.width += details["numbers"].count(None)
    elif own.form != STR:
        own.parts = [read_format(part, slots) for part in details.get("parts", ())]
        own.width = sum([(<Format>part).width for part in own.parts]) + details.get("own", 0)
        own.is_plain = all([(<Format>part).is_plain for part in own.parts])
    return own


@functools.lru_cache(4096)
def read_formats(bytes text):
    """The format of the value, and all that the text says."""
    description, containers = json.loads(text), []
    root = read_format(description["value"], containers)
    slots = {int(number): details and read_format(details, containers)
             for number, details in description["slots"].items()}
    for own in containers:
        (<Format>own).parts = [slots[number] for number in (<Format>own).details["slots"]]
    return root, description
