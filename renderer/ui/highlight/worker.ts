import { tokenize } from './tokenize.ts';

self.onmessage = ({ data }: MessageEvent<{ code: string; language: string }>) => {
  self.postMessage(tokenize(data.code, data.language));
};
self.postMessage('ready');
