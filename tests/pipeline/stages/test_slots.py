"""Worker threads copy large arrays straight into their batch, which must never change what is delivered."""

import weakref

import numpy as np
import pytest

import recordio as rio
from recordio.allocator import output_array
from recordio.parallel.shared_arrays import Joinable
from recordio.pipeline.stages.slots import Slots

SIDE = 100
COUNT = 300


@pytest.fixture
def path(tmp_path):
    with rio.RecordWriter(tmp_path / "numbers") as writer:
        writer.write_many(b"%d" % number for number in range(COUNT))
    return tmp_path / "numbers"


def element(record):
    number = int(record)
    return {"number": number, "pair": (np.full((SIDE, SIDE), number, np.float32), np.full(2, number))}


def numbers_of(batches):
    """Check all the batches at the end, so that one that was overwritten later is noticed."""
    batches = list(batches)
    for batch in batches:
        assert (batch["pair"][0] == batch["number"][:, None, None]).all()
    return [number for batch in batches for number in batch["number"].tolist()]


@pytest.mark.parametrize("num_workers", [0, 3])
@pytest.mark.parametrize("batch_size", [1, 7, 64])
def test_later_batches_need_no_stacking(path, batch_size, num_workers):
    batches = list(rio.dataset(path, transform=element, batch_size=batch_size, num_workers=num_workers))
    assert numbers_of(batches) == list(range(COUNT))
    for images in (batch["pair"][0] for batch in batches[-2:]):
        assert type(images.base.base) is Joinable or type(images.base) is Joinable
        assert (type(images), images.flags.c_contiguous, images.flags.writeable) == (np.ndarray, True, True)


@pytest.mark.filterwarnings("ignore::recordio.RecordWarning")
@pytest.mark.parametrize("seed", range(5))
def test_skipped_records_shift_the_batches_and_overwrite_nothing(path, seed):
    bad = set(np.random.default_rng(seed).integers(COUNT, size=4**seed).tolist())

    def transform(record):
        if int(record) in bad:
            raise rio.DecodeError("bad")
        return element(record)

    batches = rio.dataset(path, transform=transform, batch_size=4, num_workers=3, on_corrupt="skip")
    assert numbers_of(batches) == sorted(set(range(COUNT)) - bad)


def test_elements_may_differ_in_length_and_dtype(path):
    def transform(record):
        number = int(record)
        return {"x": np.full(SIDE**2 + (number % 11 == 0), number, np.int32 if number % 13 else np.int64)}

    batches = list(rio.dataset(path, transform=transform, batch_size=4, ragged_keys=["x"]))
    found = [(len(row), set(row.tolist())) for batch in batches for row in batch["x"]]
    assert found == [(SIDE**2 + (number % 11 == 0), {number}) for number in range(COUNT)]


def test_a_batch_size_far_above_the_dataset_reserves_no_memory(path):
    assert numbers_of(rio.dataset(path, transform=element, batch_size=10**9)) == list(range(COUNT))


def test_no_slot_is_handed_out_twice_when_the_prediction_moves_back():
    source = Slots(4)
    slots = [*source.take(0, 7), *source.take(5, 6), *source.take(7, 3)]
    assert len({(id(slot.buffers), slot.row) for slot in slots}) == len(slots)


def output_of(number):
    array = output_array((SIDE, SIDE), np.float32)
    array[...] = number
    return array


@pytest.mark.parametrize("num_workers", [0, 3])
def test_an_output_array_is_made_in_its_batch(path, num_workers):
    addresses = {}

    def transform(record):
        output_of(-1)  # One that does not reach the element.
        array = output_of(int(record))
        addresses[int(record)] = array.ctypes.data
        return {"number": int(record), "pair": (array, 0)}

    batches = list(rio.dataset(path, transform=transform, batch_size=4, num_workers=num_workers))
    assert numbers_of(batches) == list(range(COUNT))
    assert [row.ctypes.data for row in batches[-1]["pair"][0]] == [addresses[COUNT - 4 + i] for i in range(4)]
    assert output_of(0).flags.owndata


@pytest.mark.parametrize("num_workers", [0, 3])
def test_output_arrays_may_be_swapped_repeated_or_kept(path, num_workers):
    kept = []

    def transform(record):
        number = int(record)
        plus, minus = output_of(number), output_of(-number)
        match number % 23:
            case 3:
                minus[...], plus[...] = number, -number
                plus, minus = minus, plus
            case 7:
                kept.append((number, plus))
            case 11:
                kept.append((number, plus[5:]))
            case 15:
                kept.append((number, plus))
                plus = plus[::-1].copy()
        return {"number": number, "pair": (plus, minus), "again": plus if number % 5 == 0 else plus + 0}

    found = []
    for batch in rio.dataset(path, transform=transform, batch_size=3, num_workers=num_workers):
        plus, minus = batch["pair"]
        assert (plus == -minus).all()
        found += numbers_of([batch])
        plus[...] = minus[...] = np.nan
        assert (batch["again"] == batch["number"][:, None, None]).all()
    assert found == list(range(COUNT))
    assert all((array == number).all() for number, array in kept)


@pytest.mark.parametrize("dtype", [object, np.uint8, ">f4"])
def test_an_output_array_of_another_dtype_leaves_a_fields_place_free(dtype):
    slots = Slots(1).take(0, 3)
    for slot in slots[:2]:
        slot.fill(slot.allocate((SIDE, SIDE), np.float32))
    other = slots[2].allocate((SIDE, SIDE), dtype)
    assert (other.dtype, other.flags.owndata) == (dtype, True)
    assert type(slots[2].fill(np.zeros((SIDE, SIDE), np.float32)).base) is Joinable


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    source = Slots(2)

    def next_addresses():
        rows = [source.take(0, 2)[0].fill(np.zeros((SIDE, SIDE))) for _ in range(3)]
        return [row.ctypes.data for row in rows]

    corner = source.take(0, 2)[0].fill(np.ones((SIDE, SIDE))).ravel()[:1]
    address = corner.ctypes.data
    assert address not in next_addresses()
    assert corner == 1
    del corner
    assert address in next_addresses()


@pytest.mark.parametrize(("spare_batches", "kept"), [(0, 2), (5, 5), (100, 8)])
def test_the_memory_of_a_burst_of_batches_is_kept_up_to_a_limit(spare_batches, kept):
    image = np.zeros((SIDE, SIDE))
    source = Slots(1, spare_batches * image.nbytes)
    burst = [source.take(0, 1)[0].fill(image) for _ in range(8)]
    memories = [weakref.ref(row.base.base) for row in burst]
    burst.clear()
    source.take(0, 1)[0].fill(image)
    assert sum(memory() is not None for memory in memories) == kept


@pytest.mark.parametrize("changes", ["key", "size"])
def test_spare_memory_has_one_limit_however_the_fields_change(changes):
    limit = 10 * 8 * SIDE * SIDE
    source, memories = Slots(1, limit), []
    for number in range(50):
        key, rows = (number, SIDE) if changes == "key" else (0, SIDE + number)
        memories.append(weakref.ref(source.take(0, 1)[0].fill({key: np.zeros((rows, SIDE))})[key].base.base))
    alive = {id(memory): len(memory) for reference in memories if (memory := reference()) is not None}
    assert sum(alive.values()) - len(memories[-1]()) <= limit


def test_two_batches_of_several_large_fields_are_used_again():
    source, memories = Slots(1), {}
    for _ in range(10):
        elements = [slot.fill({key: np.zeros((SIDE, SIDE)) for key in "abc"}) for slot in source.take(0, 2)]
        memories |= {id(row.base.base): row.base.base for element in elements for row in element.values()}
        elements.clear()
    assert len(memories) == 6
