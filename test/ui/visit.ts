import { chromium } from "playwright-core";
import { afterAll } from "vitest";
import { dashboardOf } from "../views/dashboard.ts";

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
afterAll(() => browser.close());

/** `mishaps` gathers what no page of ours may do: throw, open a dialog or load anything from elsewhere. */
export async function visit(f, { isAlone = true } = {}) {
  const { url, server } = await dashboardOf(f);
  const page = await browser.newPage();
  f.atEnd(() => page.close());
  page.setDefaultTimeout(120_000);
  const mishaps = [];
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("dialog", (dialog) => mishaps.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || mishaps.push(request.url()));
  await page.goto(url);
  // The list of runs shows for a moment before it leads on to the only one.
  if (isAlone) await page.getByRole("navigation", { name: "Views" }).waitFor();
  const sees = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  const click = (role, name) => page.getByRole(role, { name, exact: true }).click();
  const button = (name) => page.getByRole("button", { name, exact: true });
  return { url, button, page, server, mishaps, sees, click };
}
