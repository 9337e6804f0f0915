/** This has a file of its own, so that a client can say hello without building the schemas of all methods. */
export const PROTOCOL_VERSION = 1;
