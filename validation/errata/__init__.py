"""The papers' equations as printed."""
