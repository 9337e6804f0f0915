import { bundle } from './steps/bundle.ts';

await bundle();
