# From Python's values to words.

cdef inline Py_ssize_t width_of(object part):
    return 0 if part is None else (<Format>part).width


cdef int refuse(object value, str wanted) except -1:
    raise TypeError(f"expected {wanted}, as this was compiled for, but got {type(value).__name__}")


cdef int unbox_number(Format own, object value, int64_t *words) except -1:
    if own.form == REAL and type(value) is float:
        (<double *>words)[0] = value
    elif own.form == REAL or own.form == COMPLEX:
        if not isinstance(value, NUMBERS) or (own.form == REAL and isinstance(value, COMPLEXES)):
            refuse(value, "a number")
        (<double *>words)[0] = value.real
        if isinstance(value, int) and (<double *>words)[0] != <object>value:
            raise OverflowError(f"{value} shares a container with floats, which cannot hold it")
        if own.form == COMPLEX:
            (<double *>words)[1] = value.imag
    elif isinstance(value, BOOLS):
        words[0] = 1 if value else 0
    elif own.form == UNSIGNED:
        words[0] = <int64_t><uint64_t>PyNumber_Index(value)
    elif own.form == BOOL:
        refuse(value, "a bool")
    else:
        words[0] = PyNumber_Index(value)
        if not own.lowest <= words[0] <= own.highest:
            raise OverflowError(f"Python integer {value} out of bounds for {own.dtype}")
    return 0


cdef int unbox_array(Exchange exchange, Format own, object given, int64_t *words) except -1:
    details, array = own.details, given
    if not isinstance(array, numpy.ndarray) or (array.dtype, array.ndim) != (
            own.dtype, details["rank"]):
        refuse(array, f"a {details['rank']}-d array of {own.dtype}")
    cdef PyArrayObject *plain = <PyArrayObject *>array
    cdef int axis, flags = np.PyArray_FLAGS(plain), rank = np.PyArray_NDIM(plain)
    cdef bint is_dense = details["dense"], fits = flags & np.NPY_ARRAY_ALIGNED != 0
    cdef npy_intp size = np.PyArray_ITEMSIZE(plain)
    if not (flags & np.NPY_ARRAY_WRITEABLE or details["read-only"]):
        raise ValueError("this was compiled for a writable array, but got a read-only one")
    fits &= not is_dense or flags & np.NPY_ARRAY_C_CONTIGUOUS != 0
    for axis in range(rank):
        fits &= np.PyArray_STRIDES(plain)[axis] % size == 0
    if not fits:
        array = numpy.array(given, order="C")
        plain = <PyArrayObject *>array
        exchange.copies.append((given, array, array.copy()))
    words[0] = <int64_t>np.PyArray_BYTES(plain)
    exchange.arrays.setdefault(words[0], []).append((array, given))
    for axis, known in enumerate(details["numbers"]):
        number = 0 if axis == 0 else np.PyArray_DIMS(plain)[axis - 1] if axis <= rank else (
            np.PyArray_STRIDES(plain)[axis - 1 - rank] // size)
        if known is None:
            words += 1
            words[0] = number
        elif known != number and array.size > 1:
            raise ValueError("this array's strides are not those that it was compiled for")
    return 0


cdef int unbox_set(Exchange exchange, Format item, object value, mlirjit_table *table) except -1:
    """Each entry goes where Python has it."""
    cdef PySetObject *source = <PySetObject *><PyObject *>value
    cdef int64_t i, width = 1 + item.width
    table.entries = new_words((source.mask + 1) * width)
    table.length, table.end = source.used, source.mask + 1
    table.mask, table.filled = source.mask, source.fill
    for i in range(table.end):
        if source.table[i].key != NULL and source.table[i].hash == -1:
            table.entries[i * width] = MLIRJIT_REMOVED_ENTRY
        elif source.table[i].key != NULL:
            table.entries[i * width] = mlirjit_set_tag(source.table[i].hash)
            unbox_key(exchange, item, <object>source.table[i].key, table.entries + i * width + 1)
    return 0


cdef int unbox_key(Exchange exchange, Format own, object key, int64_t *words) except -1:
    unbox(exchange, own, without_signed_zeros(key), words)
    return 0


cdef object without_signed_zeros(object key):
    if isinstance(key, tuple):
        return tuple([without_signed_zeros(item) for item in key])
    if key != key:
        raise ValueError("a NaN cannot be a key in compiled code")
    return key + 0 if isinstance(key, INEXACT) else key


cdef int fill_container(Exchange exchange, Format own, object value, int64_t *header) except -1:
    cdef Py_ssize_t width = width_of(own.parts[0]), i = 0
    cdef mlirjit_list *items = <mlirjit_list *>header
    cdef Addition addition
    if not len(value):
        return 0
    if None in own.parts:
        raise TypeError(f"this was compiled for an empty {type(value).__name__}")
    cdef Format first = own.parts[0]
    if own.form == SET:
        return unbox_set(exchange, first, value, <mlirjit_table *>header)
    if own.form == LIST:
        given = value if type(value) is list else list(value)
        items.length = items.capacity = len(given)
        items.items = new_words(items.length * width)
        for i in range(items.length):
            unbox(exchange, first, given[i], items.items + i * width)
        return 0
    addition = Addition(<mlirjit_table *>header, new_words(width), width,
                        1 + width + width_of(own.parts[1]), NULL)
    for key, item in list(value.items()):
        unbox_key(exchange, first, key, addition.key)
        if mlirjit_shielded(add_entry, &addition):
            raise MemoryError
        unbox(exchange, own.parts[1], item, addition.entry + 1 + width)
    return 0


cdef int64_t unbox_container(Exchange exchange, Format own, object value, bint is_lent) except 0:
    cdef int64_t *header
    slots = own.details["slots"]
    if (met := exchange.addresses.get(id(value))) is not None:
        if met[1] != slots:
            raise TypeError(f"one {type(value).__name__} is given twice; pass a copy of it")
        return met[0]
    wanted = MAPPINGS if own.form == DICT else (set, frozenset) if own.form == SET else SEQUENCES
    if not isinstance(value, wanted):
        refuse(value, f"a {own.details['form']}")
    header = new_words(3 if own.form == LIST else 7)
    if is_lent:
        exchange.addresses[id(value)] = <int64_t>header, slots
        exchange.boxed[<int64_t>header] = value
    fill_container(exchange, own, value, header)
    if is_lent:
        exchange.lend(own, header, value, None)
    return <int64_t>header


cdef int unbox_object(Exchange exchange, Format own, object value, int64_t *words) except -1:
    cdef Format part
    cdef int64_t *cell
    is_dict = own.details["class"] is None
    if type(value) is not (dict if is_dict else exchange.find(own.details["class"])):
        refuse(value, f"a {own.details['class'] or 'dict'}".replace(":", "."))
    if own.details["own"]:
        # Odd, unlike those of the objects that the program makes.
        words[0] = <int64_t><PyObject *>value | 1
        exchange.boxed[words[0]] = value
        words += 1
    for name, part in zip(own.details["names"], own.parts):
        if part.form != CELL:
            unbox(exchange, part, value[name] if is_dict else getattr(value, name), words)
        elif (met := exchange.addresses.get((id(value), name))) is not None:
            if met[1] != part.details["slots"]:
                raise TypeError(f"one {type(value).__name__} is given twice; pass a copy of it")
            words[0] = met[0]
        else:
            cell = new_words(1 + width_of(part.parts[0]))
            words[0] = <int64_t>cell
            exchange.addresses[id(value), name] = words[0], part.details["slots"]
            cell[0] = name in (value if is_dict else fields_of(value))
            if cell[0]:
                unbox(exchange, part.parts[0], value[name] if is_dict else getattr(value, name),
                      cell + 1)
            exchange.lend(part, cell, value, name)
        words += part.width
    return 0


cdef int unbox(Exchange exchange, Format own, object value, int64_t *words) except -1:
    cdef Format part
    if own.form <= COMPLEX:
        unbox_number(own, value, words)
    elif own.form >= LIST:
        words[0] = unbox_container(exchange, own, value, exchange.is_lending)
    elif own.form == STR:
        if not isinstance(value, str):
            refuse(value, "a str")
        words[0] = <int64_t>exchange.string(value)
    elif own.form == ARRAY:
        unbox_array(exchange, own, value, words)
    elif own.form == MAYBE:
        memset(words, 0, 8 * own.width)
        words[0] = value is not None
        if value is not None:
            if not own.parts:
                refuse(value, "None")
            unbox(exchange, own.parts[0], value, words + 1)
    elif own.form == GROUP and "float or int" in own.details:
        words[1] = isinstance(value, (int, numpy.signedinteger)) and type(value) is not bool
        words[2] = PyNumber_Index(value) if words[1] else 0
        unbox_number(own.parts[0], float(value) if words[1] else value, words)
    elif own.form == GROUP or own.form == VIEWED or own.form == RANGE:
        items = value if own.form == GROUP else (
            (value.start, value.stop, value.step, len(value)) if own.form == RANGE
            else exchange.views_of(own, value))
        if not isinstance(items, (tuple, list)) or len(items) != len(own.parts):
            refuse(value, f"a sequence of {len(own.parts)}")
        for part, item in zip(own.parts, items):
            unbox(exchange, part, item, words)
            words += part.width
    elif own.form == OBJECT:
        unbox_object(exchange, own, value, words)
    elif own.form == ONE_OF:
        words[0] = [option is value for option in exchange.options(own)].index(True)
    elif own.details.get("value", value) is None and value is not None:
        refuse(value, "None")
    return 0
