cdef class Survey:
    cdef dict paths
    cdef list open_classes
    cdef bint has_aliases, fixes_containers

    cdef object contents(self, object value, object category, size_t path)
    cdef object kind_at(self, object value, size_t path)
    cdef object interned(self, object value, size_t path)
    cdef frozenset kinds_in(self, object items, size_t path)
    cdef object of_object(self, object value, size_t path)
