import numpy as np
import pytest

from recordio import image
from tests.image.ops import cases


@pytest.mark.parametrize(("call", "message"), cases.BAD_CALLS)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(image, np.zeros((4, 5, 3), np.uint8))


def image_calls(case):
    return [call for call in cases.calls(case, 8, side=9) if isinstance(call[0], np.ndarray)]


@pytest.mark.parametrize("case", sorted(set(cases.CASES) - {"stateless_sample_distorted_bounding_box"}))
def test_read_only_strided_inputs_give_the_same_writable_results(case):
    for pixels, *others in image_calls(case):
        expected = cases.results(image, case, (pixels, *others))
        view = np.asfortranarray(pixels[..., ::-1, :])[..., ::-1, :]
        view.flags.writeable = False
        (found,) = cases.results(image, case, (view, *others))
        cases.assert_match(case, [found], expected, tolerances={})
        if case != "stateless_random_crop":  # A crop is a view.
            assert found.flags.writeable
            assert found.flags.c_contiguous


@pytest.mark.parametrize("case", sorted(set(cases.CASES) - {"stateless_sample_distorted_bounding_box"}))
def test_an_empty_batch_gives_an_empty_batch(case):
    pixels, *others = next(call for call in cases.calls(case, 20, side=9) if call[0].ndim == 4)
    if case == "crop_and_resize":
        others[:2] = others[0][:0], others[1][:0]
    elif case in ("projective_transform", "stateless_random_crop"):
        others[0] = others[0][0] if case == "projective_transform" else [0, *others[0][1:]]
    (found,) = cases.results(image, case, (pixels[:0], *others))
    assert (found.ndim, len(found)) == (4, 0)
