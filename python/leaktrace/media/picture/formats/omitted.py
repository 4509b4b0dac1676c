"""What a sender is told of the parts that copies lack. Most would hand out an unmarked picture."""

GAIN_MAP = (
    "Its HDR gain map is left out, as it holds an unmarked likeness of the picture. "
    "Copies look as the original does on a screen without HDR."
)
DEPTH_MAP = "Its depth map is left out, so portrait effects cannot be changed in copies."
EDITING_MASKS = "Its auxiliary images for editing, such as portrait mattes, are left out."
MOTION_CLIP = "Its motion clip is left out, as it would be unmarked. Copies are still pictures."
OTHER_VIEWS = "Its further pictures, such as a stereo view, are left out. Copies hold the first."
CREDENTIALS = "Its C2PA content credentials are left out, as marking would break their signature."
LAYERS = "Its layers are left out, as they would be unmarked. Copies hold the flattened picture."
SPARE_CHANNELS = "Its extra channels, such as spot colours and saved selections, are left out."
MASK_PAGE = "Its separate transparency mask is left out, so copies show what the mask hid."
