"""Operations on values that both the syntax and the library use."""
