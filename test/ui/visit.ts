import { chromium } from "playwright-core";
import { afterAll, vi } from "vitest";
import { dashboardOf } from "../views/dashboard.ts";

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
afterAll(() => browser.close());

const [WIDE, NARROW] = [
  { width: 1100, height: 720 },
  { width: 360, height: 720 },
];

/** The page must fit its window, wide and narrow, light and dark. With DROVER_TEST_SHOTS, that folder gets a picture of each. */
async function fitsEveryLook(page, name) {
  for (const size of [NARROW, WIDE]) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      await page.getByText("Loading…").first().waitFor({ state: "detached" });
      const width = () => page.evaluate(() => document.documentElement.scrollWidth);
      await vi
        .waitUntil(async () => (await width()) <= size.width, 30_000)
        .catch(async () => {
          throw new Error(`${name} is ${await width()} px wide, in a window of ${size.width}`);
        });
      const folder = process.env.DROVER_TEST_SHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${name}-${size.width}-${colorScheme}.png`, fullPage: true });
    }
  }
}

/** `mishaps` gathers what no page of ours may do: throw, open a dialog or load anything from elsewhere. */
export async function visit(f, { isAlone = true } = {}) {
  const { url, server } = await dashboardOf(f);
  const page = await browser.newPage({ viewport: WIDE });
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
  return { url, button, page, server, mishaps, sees, click, fits: (name) => fitsEveryLook(page, name) };
}
