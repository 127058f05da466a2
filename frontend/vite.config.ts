import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  plugins: [react()],
  build: {
    outDir: "../tailrace/api/static",
    emptyOutDir: true,
    // These have light-dark(), which the theme's colours rest on, and which cannot be compiled away.
    target: ["chrome123", "firefox124", "safari17.5"],
    // The content security policy allows no font in a data: URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
  },
  server: { proxy: { "/api": "http://127.0.0.1:8080" } },
});
