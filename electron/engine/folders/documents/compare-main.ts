import { parentPort, workerData } from 'node:worker_threads';
import { buildComparison } from './compare.ts';
import { parseExtraction } from './extraction-schema.ts';

const { kind, json } = workerData;
parentPort?.postMessage(buildComparison(kind, parseExtraction(Buffer.from(json))));
