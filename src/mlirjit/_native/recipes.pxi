# Templates in a form that is quick to build from, since a loop may make a string at every turn.

cdef enum Step:
    LITERAL
    INTEGER
    DOUBLE
    HELD
    CALL
    # `templates.build` does the rest.
    GENERAL

cdef list INTEGER_TEMPLATE = ["number", "int"]


@cython.final
cdef class Recipe:
    cdef Step step
    # The literal, the function to call with the parts, or the template.
    cdef object subject
    cdef list parts

    def __cinit__(self, list template):
        kind, *parts = template
        if kind == "constant":
            self.step, self.subject = LITERAL, parts[0]
        elif template in (INTEGER_TEMPLATE, ["number", "float"]):
            self.step = INTEGER if template == INTEGER_TEMPLATE else DOUBLE
        elif template == ["object", INTEGER_TEMPLATE]:
            self.step = HELD
        elif kind in templates.COMPOSITES:
            self.step, self.subject = CALL, templates.COMPOSITES[kind]
            if kind == "method":
                self.subject = getattr(str, parts.pop(0)[1])
            self.parts = [Recipe(part) for part in parts]
        else:
            self.step, self.subject = GENERAL, template

    cdef object build(self, const int64_t **words, const int64_t *end, dict classes):
        """Moves `words` past those that it uses."""
        cdef const int64_t *first = words[0]
        cdef Recipe part
        if self.step == LITERAL:
            return self.subject
        if self.step == CALL:
            return self.subject(*[part.build(words, end, classes) for part in self.parts])
        if self.step == GENERAL:
            rest = iter([first[i] for i in range(end - first)])
            value = templates.build(self.subject, rest, classes)
            words[0] = end - <Py_ssize_t>operator.length_hint(rest)
            return value
        words[0] += 1
        if self.step == HELD:
            return <object>(<PyObject **>first[0])[0]
        return <object>first[0] if self.step == INTEGER else <object>(<const double *>first)[0]


@functools.lru_cache(4096)
def read_recipe(bytes text):
    """The format of the result, the recipe for it, and the number of words that it takes."""
    own, description = read_formats(text)
    return own, Recipe(description["template"]), description["count"]
