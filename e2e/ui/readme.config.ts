import config from '../../playwright.config.ts';

export default {
  ...config,
  projects: undefined,
  testDir: '.',
  testMatch: 'readme.pictures.ts',
  outputDir: '../../test-results',
  timeout: 600_000,
  use: { ...config.use, viewport: { width: 1280, height: 720 } },
};
