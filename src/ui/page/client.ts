import { useEffect, useState } from "preact/hooks";

const token = new URLSearchParams(location.search).get("token");

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(`/api/${path}`, { ...init, headers: { Authorization: `Bearer ${token}` } });
  // 504 is an answer: the intervention was not confirmed in time.
  if (response.ok || response.status === 504) return response;
  throw new Error((await response.json()).error);
}

export async function getJson<T>(path: string): Promise<T> {
  return (await request(path)).json();
}

export function problemOf(error: unknown): string {
  return error instanceof TypeError ? "The dashboard's server does not answer." : String((error as Error).message);
}

/** Has every poll that is pausing go on, so that the page does not lag behind the answer to an action. */
export function refresh(): void {
  dispatchEvent(new Event("refresh"));
}

export interface Polled<T> {
  value?: T;
  problem?: string;
}

/**
 * Loads again and again while the page is visible, starting anew when `key` changes. `load` is given its last result.
 * Changes thus arrive in batches, and a slow answer is never asked for more than a fifth of the time.
 */
export function usePoll<T>(key: string, load: (last: T | undefined) => Promise<T>, everyMs = 1000): Polled<T> {
  const [state, setState] = useState<Polled<T> & { key: string }>({ key });
  useEffect(() => {
    let [timer, isCurrent] = [0, true];
    let goOn = (): void => {};
    const hurry = (): void => goOn();
    const turn = async (last?: T): Promise<void> => {
      clearTimeout(timer);
      goOn = () => {};
      const began = performance.now();
      let next: Polled<T> = { value: last };
      if (!document.hidden || last === undefined) {
        next = await load(last).then(
          (value) => ({ value }),
          (error) => ({ value: last, problem: problemOf(error) }),
        );
        if (isCurrent) setState({ key, ...next });
      }
      const pause = Math.max(everyMs, last === undefined ? 0 : Math.min(5 * everyMs, 4 * (performance.now() - began)));
      goOn = () => void turn(next.value);
      if (isCurrent) timer = window.setTimeout(goOn, pause);
    };
    void turn();
    addEventListener("refresh", hurry);
    return () => {
      isCurrent = false;
      removeEventListener("refresh", hurry);
      clearTimeout(timer);
    };
  }, [key]);
  return state.key === key ? state : {};
}

export function useJson<T>(path: string, everyMs?: number): Polled<T> {
  return usePoll(path, () => getJson<T>(path), everyMs);
}

/** The address of a view: a run, one of its tabs, and what is shown there. */
export function linkTo(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  // Unlike decodeURIComponent, this never throws on an address that was typed wrongly.
  return hash
    .slice(2)
    .split("/")
    .map((part) => new URLSearchParams(`p=${part}`).get("p") ?? "");
}

export function timeOf(iso: string): string {
  const date = new Date(iso);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    timeStyle: "medium",
    hourCycle: "h23",
    ...(!isToday && { dateStyle: "medium" }),
  });
}
