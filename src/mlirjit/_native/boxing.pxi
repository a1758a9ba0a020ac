# From words to Python's values.

cdef void release(object capsule) noexcept:
    runtime.mlirjit_release(PyCapsule_GetPointer(capsule, "mlirjit.allocation"))


cdef bint has_exact_ints(Format own) except -1:
    """Whether its words say which of its numbers are ints, and which floats."""
    if own is None or own.form != GROUP and own.form != MAYBE:
        return False
    return "float or int" in own.details or any([has_exact_ints(part) for part in own.parts])


cdef object kept_unless_changed(object old, object new, bint is_exact=False):
    """An item that was only converted on its way in stays what it was."""
    if is_exact and (type(old) is int and isinstance(new, float)
                     or isinstance(old, float) and type(new) is int):
        return new
    if isinstance(old, NUMBERS) and isinstance(new, NUMBERS):
        return old if old == new and (new or repr(complex(old)) == repr(complex(new))) else new
    if type(old) is type(new) is tuple and len(old) == len(new):
        return tuple([kept_unless_changed(a, b, is_exact) for a, b in zip(old, new)])
    return new


cdef int restore_items(object owner, list new, bint is_exact) except -1:
    """Puts back the objects that were only converted on their way in, even numbers that moved."""
    cdef dict moved = {}
    cdef list changed = []
    cdef Py_ssize_t i = -1
    usual = type(new[0]) if new else None
    for i, old in enumerate(owner):
        if i < len(new):
            new[i] = kept_unless_changed(old, new[i], is_exact)
            if new[i] is old:
                continue
            changed.append(i)
        if type(old) is not usual and isinstance(old, NUMBERS):
            moved.setdefault(old, collections.deque()).append(old)
    for i in itertools.chain(changed, range(i + 1, len(new))) if moved else ():
        if isinstance(new[i], NUMBERS) and (equals := moved.get(new[i])):
            new[i] = kept_unless_changed(equals.popleft(), new[i], is_exact)
    return 0


@cython.final
cdef class Boxer:
    """It fills containers from a list of work, so that a long chain needs no recursion."""

    cdef Exchange exchange
    # By a container's address or an object's identity.
    cdef dict made
    cdef list unfilled
    # If so, the program goes on with what it has, and Python gets copies.
    cdef bint copies
    # If so, the program would see a store to an array: Python gets a view or a read-only copy.
    cdef bint is_shared

    def __cinit__(self, Exchange exchange, bint copies):
        self.exchange, self.copies, self.unfilled = exchange, copies, []
        self.made = {} if copies else exchange.boxed

    cdef object whole(self, Format own, const int64_t *words):
        value = self.box(own, words)
        self.finish()
        return value

    cdef int finish(self) except -1:
        while self.unfilled:
            own, address, owner, name = self.unfilled.pop()
            self.fill(own, <const int64_t *><int64_t>address, owner, name)
        return 0

    cdef int fill(self, Format own, const int64_t *header, object owner, object name) except -1:
        cdef const mlirjit_list *items = <const mlirjit_list *>header
        cdef const mlirjit_table *table = <const mlirjit_table *>header
        cdef Format first = own.parts[0]
        cdef Py_ssize_t i, width = width_of(first)
        cdef const int64_t *entry
        if own.form == CELL:
            if header[0]:
                set_field(owner, name, self.box(first, header + 1))
            return 0
        if own.form == LIST:
            new = [self.box(first, items.items + i * width) for i in range(items.length)]
            restore_items(owner, new, has_exact_ints(first))
            owner.clear()
            owner.extend(new)
            return 0
        old = dict(owner) if own.form == DICT else {}
        cdef bint is_exact = own.form == DICT and has_exact_ints(own.parts[1])
        keys = {key: key for key in owner}
        owner.clear()
        for i in range(table.first, table.end):
            entry = table.entries + i * (
                1 + width + (width_of(own.parts[1]) if own.form == DICT else 0))
            if <uint64_t>entry[0] << 1 == 0:
                continue
            key = self.box(first, entry + 1)
            key = keys.get(key, key)
            if own.form == SET:
                owner.add(key)
            else:
                value = self.box(own.parts[1], entry + 1 + width)
                owner[key] = kept_unless_changed(old.get(key), value, is_exact) if old else value
        return 0

    cdef object number(self, Format own, const int64_t *words):
        if own.form == SIGNED:
            value = <object>words[0]
        elif own.form == REAL:
            value = <object>(<const double *>words)[0]
        elif own.form == COMPLEX:
            value = complex((<const double *>words)[0], (<const double *>words)[1])
        else:
            value = <object>(words[0] != 0) if own.form == BOOL else <object><uint64_t>words[0]
        if "enum" in own.details:
            return self.exchange.find(own.details["enum"])(value)
        if own.dtype is None:
            return value
        if own.dtype.itemsize == 8 and own.form != COMPLEX:
            return np.mlirjit_new_scalar(words, <np.PyArray_Descr *><PyObject *>own.dtype)
        return own.dtype.type(value)

    cdef object array(self, Format own, const int64_t *words):
        cdef npy_intp sizes[np.NPY_MAXDIMS]
        cdef npy_intp strides[np.NPY_MAXDIMS]
        cdef int64_t start = words[0], size = own.dtype.itemsize, step = size
        cdef int axis, rank = own.details["rank"]
        numbers = []
        for known in own.details["numbers"]:
            words += known is None
            numbers.append(words[0] if known is None else known)
        for axis in range(rank - 1, -1, -1):
            sizes[axis] = numbers[1 + axis]
            strides[axis] = step if own.details["dense"] else size * numbers[1 + rank + axis]
            step *= max(sizes[axis], 1)
        if self.copies:
            owner = self.exchange.argument_around(start) if self.is_shared else None
        else:
            owner = self.exchange.owner_of(start)
        writable = not own.details["read-only"] and (
            not isinstance(owner, numpy.ndarray) or owner.flags.writeable)
        # A store to a copy of the caller's array would be lost.
        for _, copy, _ in self.exchange.copies:
            writable = writable and owner is not copy
        Py_INCREF(own.dtype)
        view = np.PyArray_NewFromDescr(
            &np.PyArray_Type, <np.PyArray_Descr *><PyObject *>own.dtype, rank, sizes, strides,
            <void *>(start + size * <int64_t>numbers[0]), np.NPY_ARRAY_WRITEABLE * writable, NULL)
        if owner is None:
            view = view.copy()
            if self.is_shared:
                view.flags.writeable = False
        else:
            # The same array is the same object, each time.
            first = <int64_t>np.PyArray_BYTES(<PyArrayObject *>view)
            known = [] if self.copies else self.exchange.arrays.setdefault(first, [])
            for array, given in known:
                if array.dtype == view.dtype and array.shape == view.shape and (
                        array.strides == view.strides or view.size < 2):
                    return getattr(given, own.details["part"]) if own.details["part"] else given
            Py_INCREF(owner)
            np.PyArray_SetBaseObject(<PyArrayObject *>view, <PyObject *>owner)
            known.append((view, view))
        return getattr(view, own.details["part"]) if own.details["part"] else view

    cdef object instance(self, Format own, const int64_t *words):
        cdef Format part
        identity = words[0] if own.details["own"] else None
        if identity in self.made:
            return self.made[identity]
        kind = own.details["class"]
        value = {} if kind is None else new_instance(self.exchange.find(kind))
        if identity is not None:
            self.made[identity] = value
            words += 1
        for name, part in zip(own.details["names"], own.parts):
            if part.form == CELL:
                if kind is None:
                    value[name] = None
                self.unfilled.append((part, words[0], value, name))
            elif "opaque" not in part.details:
                set_field(value, name, self.box(part, words))
            words += part.width
        return value

    cdef object box(self, Format own, const int64_t *words):
        cdef Format part
        if own.form <= COMPLEX:
            return self.number(own, words)
        if own.form == STR:
            return <object>(<PyObject **>words[0])[0]
        if own.form >= LIST:
            if (value := self.made.get(words[0])) is None:
                made = self.exchange.find(own.details["class"])
                given = [self.exchange.find(name) for name in own.details.get("arguments", ())]
                value = self.made[words[0]] = {frozenset: set, tuple: list}.get(made, made)(*given)
                if made is frozenset or made is tuple:
                    self.fill(own, <const int64_t *>words[0], value, None)
                    value = self.made[words[0]] = made(value)
                else:
                    self.unfilled.append((own, words[0], value, None))
            return value
        if own.form == ARRAY:
            return self.array(own, words)
        if own.form == MAYBE:
            return self.box(own.parts[0], words + 1) if words[0] else None
        if own.form == OBJECT:
            return self.instance(own, words)
        if own.form == ONE_OF:
            return self.exchange.options(own)[words[0]]
        if own.form == CONSTANT:
            return self.exchange.find(own.details["name"]) if "name" in own.details else None
        if "float or int" in own.details:
            return <object>words[2] if words[1] else self.number(own.parts[0], words)
        items = []
        for part in own.parts:
            items.append(self.box(part, words))
            words += part.width
        if own.form == RANGE:
            return range(*items[:3])
        if own.form == VIEWED:
            return self.exchange.viewed(own, items)
        if (kind := own.details["class"]) == "builtins:tuple":
            return tuple(items)
        made = self.exchange.find(kind)
        return getattr(made, "_make", made)(items)


cdef object new_instance(object kind):
    return kind() if kind is types.SimpleNamespace else object.__new__(kind)


cdef int set_field(object owner, object name, object value) except -1:
    """As a frozen dataclass does for itself."""
    if type(owner) is dict:
        owner[name] = kept_unless_changed(owner.get(name), value)
    else:
        PyObject_GenericSetAttr(owner, name, kept_unless_changed(getattr(owner, name, None), value))
    return 0
