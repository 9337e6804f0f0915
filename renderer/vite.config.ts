import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  root: import.meta.dirname,
  base: './',
  plugins: [react()],
  build: {
    outDir: '../dist/renderer',
    emptyOutDir: true,
    target: ['chrome114', 'firefox121', 'safari17'],
    // The page is loaded from this computer, where size costs little.
    chunkSizeWarningLimit: 1000,
  },
});
