import { readUserTimeZone, type TimeZone, ZONEINFO } from '../timezone/zone.ts';

const TICK_MS = 1000;

/** Resolves to whether the command succeeded. */
type RunAsRoot = (argv: readonly string[], input: Buffer) => Promise<boolean>;

/**
 * The script takes a zone's name as its argument and the zone's file as input. Node and LibreOffice read the name from
 * the target of /etc/localtime, so the guest's own file is preferred. The image has no files for legacy names, but
 * tzdata.zi maps each to its current name.
 */
export const SET_ZONE_SCRIPT = `set -e
zone=${ZONEINFO}/$1
[ -f "$zone" ] || zone=${ZONEINFO}/$(awk -v name="$1" '$1 == "L" && $3 == name { print $2 }' ${ZONEINFO}/tzdata.zi || :)
if [ ! -f "$zone" ]; then
  zone=/etc/localtime.host
  cat >$zone.new
  mv $zone.new $zone
fi
ln -sfn "$zone" /etc/localtime.new
mv /etc/localtime.new /etc/localtime`;

/**
 * Keeps a guest in the user's time zone. It sets /etc/localtime and not `TZ`, so the zone also applies under sudo and
 * in terminals that are already open.
 */
export class GuestTimeZoneSync implements Disposable {
  readonly #runAsRoot: RunAsRoot;
  readonly #timer = setInterval(() => this.#sendIfChanged(), TICK_MS).unref();
  #sent: TimeZone | null = null;
  #pending: Promise<unknown> = Promise.resolve();
  #hasFailed = false;

  constructor(runAsRoot: RunAsRoot) {
    this.#runAsRoot = runAsRoot;
  }

  /** Resolves when the guest has been sent the user's zone. It never rejects, and the next call retries a failure. */
  sync(): Promise<unknown> {
    if (this.#hasFailed) this.#sent = null;
    this.#sendIfChanged();
    return this.#pending;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  #sendIfChanged(): void {
    const zone = readUserTimeZone();
    if (this.#sent?.name === zone.name && this.#sent.file.equals(zone.file)) return;
    this.#sent = zone;
    this.#hasFailed = false;
    const argv = ['/usr/bin/busybox', 'sh', '-c', SET_ZONE_SCRIPT, 'timezone', zone.name ?? ''];
    this.#pending = this.#pending.then(async () => {
      this.#hasFailed = !(await this.#runAsRoot(argv, zone.file).catch(() => false));
    });
  }
}
