"""Photos at screen size."""

from agriweed.photos._decoding import Photo, Pixels, load_photo


def load_preview(photo: Photo, longest_side: int) -> Pixels:
    """Load a photo in its own proportions, no larger than `longest_side`."""
    pixels = load_photo(photo)
    height, width = pixels.shape[:2]
    scale = min(1, longest_side / max(height, width))
    return load_photo(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))
