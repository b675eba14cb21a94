"""Operations on decoded images, in graph ops."""
