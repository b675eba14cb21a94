import numpy as np

from recordio import testing
from tests.tasks.samples import assert_same


def test_images_and_masks_count_to_254():
    counted = (np.arange(600) % 255).astype(np.uint8)
    assert_same(testing.generate_image_np(10, 20), counted.reshape(10, 20, 3))
    assert_same(testing.generate_semantic_mask_np(20, 30, 7), counted.reshape(20, 30, 1) % 7)
    assert_same(testing.generate_semantic_mask_np(20, 30, 1000), counted.reshape(20, 30, 1))


def test_boxes_classes_and_confidences():
    assert_same(testing.generate_normalized_boxes_np(0), np.zeros((0, 4)))
    assert_same(testing.generate_boxes_np(8, 100, 2), np.float64([[0, 0, 50, 4], [25, 2, 75, 6]]))
    assert (testing.generate_classes_np(3, 4).tolist(), testing.generate_classes_np(3)) == ([0, 1, 2, 0], 2)
    assert (testing.generate_confidences_np(2).tolist(), testing.generate_confidences_np()) == ([0, 0.5], 0.5)


def test_instance_masks_leave_the_boxes_alone():
    boxes = np.float64([[0.25, 0, 1, 0.7]])
    expected = np.float64([[0, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0]])[None, ..., None]
    assert_same(testing.generate_instance_masks_np(3, 4, boxes), expected)
    assert boxes.tolist() == [[0.25, 0, 1, 0.7]]
    assert_same(testing.generate_instance_masks_np(3, 4, [[1, 0, 4, 2]], normalized=False), expected)


def test_panoptic_masks():
    masks = np.array([[[1, 1, 0, 0]], [[0, 1, 1, 0]], [[1, 1, 1, 1]]])
    found = testing.generate_panoptic_masks_np(np.uint8([[0, 0, 0, 1]]), masks, [2, 2, 0], 10)
    assert_same(found, (np.uint8([[3, 3, 3, 11]]), np.uint8([[1, 2, 2, 0]])))
