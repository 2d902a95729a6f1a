// The formula of docs/modding.md. tests/cli/mods_test.cpp also runs it as WebAssembly.

static const int deeds[6] = {0, 0, 1, 2, 5, 20};

int earn_fame(int fame, int skill, int provinces, int roll) {
  return fame - fame / 16 + deeds[roll] * skill + provinces;
}
