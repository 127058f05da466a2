import { createTheme } from "@mantine/core";

// The content security policy allows no <style> element. So colours are in theme.css, and nothing that writes one is
// used: AppShell, Grid, SimpleGrid, Flex, responsive style props, or a modal's scroll lock.
export const theme = createTheme({
  respectReducedMotion: true,
  cursorType: "pointer",
  components: {
    Modal: { defaultProps: { lockScroll: false, closeButtonProps: { "aria-label": "Close" }, yOffset: "8dvh" } },
    Tooltip: { defaultProps: { multiline: true, maw: 360, events: { hover: true, focus: true, touch: true } } },
    Menu: { defaultProps: { position: "bottom-end", shadow: "md", withInitialFocusPlaceholder: false } },
    InputWrapper: { defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] } },
    Notification: { defaultProps: { closeButtonProps: { "aria-label": "Dismiss" } } },
  },
});
