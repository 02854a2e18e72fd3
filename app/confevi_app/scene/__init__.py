"""From a `View` to pixels. `scene.Scene` is the way in."""
