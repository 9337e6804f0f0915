/** Apart from the methods, so that a client need not build all their schemas to say hello. */
export const PROTOCOL_VERSION = 1;
