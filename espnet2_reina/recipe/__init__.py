"""The logic behind the stages of st.sh."""
