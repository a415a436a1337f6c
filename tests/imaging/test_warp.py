import cv2
import numpy as np
import pytest

from smadbench.imaging.warp import cut, moved, similarity, template


def test_similarity_recovers_a_known_transform():
    matrix = cv2.getRotationMatrix2D((10, 20), 25, 1.7)
    points = template(112, 1)
    np.testing.assert_allclose(similarity(points, moved(points, matrix)), matrix, atol=1e-9)


def test_scale_shrinks_the_template_about_its_centre():
    np.testing.assert_allclose(template(200, 0.5) - 100, (template(200, 1) - 100) / 2)


@pytest.mark.parametrize("scale", [0.23, 0.5, 1.6])
def test_a_crop_puts_points_where_the_matrix_says(scale):
    y, x = np.mgrid[:400, :400]
    spot = 255 * np.exp(-((x - 210) ** 2 + (y - 190) ** 2) / 128)
    matrix = cv2.getRotationMatrix2D((210, 190), 10, scale) - [[0, 0, 150], [0, 0, 120]]
    crop = cut(np.dstack([spot] * 3).astype(np.uint8), matrix, 128)[..., 0]
    centre = [np.average(grid, weights=crop) for grid in np.mgrid[:128, :128]]
    assert centre == pytest.approx([70, 60], abs=0.1)


def test_fine_stripes_do_not_alias():
    stripes = np.zeros((600, 600, 3), np.uint8)
    stripes[:, ::2] = 255
    assert cut(stripes, np.array([[0.21, 0, 0], [0, 0.21, 0]]), 100)[:, 2:].std() < 20
