"""The Model Garden's two base classes, for both backends and for your own tasks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

__all__ = ["Decoder", "Parser"]


class Decoder(ABC):
    """Turns one serialized record into a dict. Calling a decoder is calling its `decode`.

    >>> class Size(Decoder):
    ...     def decode(self, serialized_example):
    ...         return {"size": len(serialized_example)}
    >>> Size()(b"abc")
    {'size': 3}
    """

    @abstractmethod
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """The fields of one record."""

    def __call__(self, serialized_example: Any) -> dict[str, Any]:
        return self.decode(serialized_example)


class Parser:
    """Turns a decoder's dict into (images, labels). A subclass supplies the modes that it needs.

    >>> class Pair(Parser):
    ...     def _parse_eval_data(self, decoded_tensors):
    ...         return decoded_tensors["x"], decoded_tensors["y"]
    >>> Pair().parse_fn(is_training=False)({"x": 1, "y": 2})
    (1, 2)
    """

    def parse_fn(self, is_training: bool) -> Callable[[Mapping[str, Any]], tuple[Any, Any]]:
        """The function for training or for evaluation. It pickles if the parser does."""
        return self._parse_train_data if is_training else self._parse_eval_data

    @classmethod
    def inference_fn(cls, inputs: Any) -> Any:
        """Prepares inputs for serving, in the subclasses that have such a step."""
        return None

    def _parse_train_data(self, decoded_tensors: Mapping[str, Any]) -> tuple[Any, Any]:
        raise NotImplementedError(f"{type(self).__name__} defines no _parse_train_data")

    def _parse_eval_data(self, decoded_tensors: Mapping[str, Any]) -> tuple[Any, Any]:
        raise NotImplementedError(f"{type(self).__name__} defines no _parse_eval_data")
