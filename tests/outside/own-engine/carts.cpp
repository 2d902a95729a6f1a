// A watched game. With any argument, one cart spills in step 12.

#include <mka/watch.hpp>
#include <vector>

struct Cart {
  int load = 0;
};

struct Mine {
  std::vector<Cart> carts;
};

void describe(mka::Describe<Mine>& state) {
  state.table("carts", &Mine::carts).field("load", &Cart::load);
}

int main(int argc, char** /*argv*/) {
  Mine mine{std::vector<Cart>(5)};
  mka::Watch watch("mine", mine);
  for (int step = 1; step <= 20; ++step) {
    for (Cart& cart : mine.carts) cart.load += step;
    if (argc > 1 && step == 12) --mine.carts[3].load;
    watch.tick();
  }
}
