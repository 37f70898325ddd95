"""ICC colour profiles."""

import io

from PIL import Image


def is_for(profile: bytes, colors: str) -> bool:
    """Whether the profile's header says that it describes "RGB", "GRAY" or "CMYK" values."""
    return profile[16:20].strip() == colors.encode()


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An RGB or RGBA image that looks in sRGB as `image` does under `profile`."""
    from PIL import ImageCms

    values = image.convert("CMYK" if image.mode == "CMYK" else Image.getmodebase(image.mode))
    try:
        converted = ImageCms.profileToProfile(
            values, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError as error:
        raise ValueError(f"the picture's colour profile is damaged: {error}") from None
    assert converted is not None
    converted.info.clear()
    if image.has_transparency_data:
        converted.putalpha(image.convert("RGBA").getchannel("A"))
    return converted
