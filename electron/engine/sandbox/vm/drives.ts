/** A place counts from the guest's fourth drive, since the image, the disk and the seed come first. */
export function toGuestDevice(place: number): string {
  return `/dev/vd${String.fromCharCode('d'.charCodeAt(0) + place)}`;
}

/** Returns the device of a file that a machine was started with, or null. `files` are its drives from `firstPlace` on. */
export function findGuestDevice(files: readonly string[], firstPlace: number, file: string): string | null {
  return files.includes(file) ? toGuestDevice(firstPlace + files.indexOf(file)) : null;
}
