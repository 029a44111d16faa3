"""Many runs side by side: each gate's scores over steps or dates, as a page and as CSV."""
