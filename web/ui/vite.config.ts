import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  plugins: [react()],
  build: {
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 600,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: 'assets/licenses.txt' },
  },
  // `npm run dev` edits the workbench live, against a `tarn serve` at its default address.
  server: { proxy: { '/api': 'http://127.0.0.1:5025' } },
});
